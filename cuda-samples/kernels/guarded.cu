// Writes 42 where the macro GUARD holds. Elsewhere its body is OTHERWISE: nothing, a trap, a message.
#include <cassert>
#include <cstdio>

#include "launch.cuh"

#ifndef OTHERWISE
#define OTHERWISE
#endif

__global__ void guarded(int *result) {
#if GUARD
    *result = 42;
#else
    OTHERWISE;
#endif
}

#ifdef BESIDE
__global__ void beside(int *result) { *result = 1; }
#endif

int main() { return launch(guarded); }
