// Kernels that look a little like empty ones, and deserve no warning.
#include <cassert>
#include <cstdio>

__global__ void hello(int id) { printf("Hello from %d\n", id); }

__global__ void checks(int *value) { assert(*value); }

__global__ void spins(int *) {
    for (;;) __nanosleep(1);
}

template <int Size> __global__ void tile(int *result) {
    if (Size <= 64) *result = Size;
}
template __global__ void tile<64>(int *);
template __global__ void tile<128>(int *);
