// Calls a device function in another file, so it needs a device link. With LTO the call is inlined.
#include "launch.cuh"

__device__ int answer();

__global__ void ask(int *result) { *result = answer(); }

int main() { return launch(ask); }
