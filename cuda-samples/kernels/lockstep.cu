// Sums a 1 from each thread of a warp, with no __syncwarp. It prints 32 only if the threads meet again by themselves
// after the loop, as they do below compute_70. Define VOLATILE or ACTIVE_MASK to choose how it sums.
#include "launch.cuh"

__device__ int arrived;

__global__ void sum(int *result) {
    int lane = threadIdx.x;
    // Each round, one thread adds its 1 and leaves the loop.
    for (int seen = arrived, expected = -1; seen != expected;) {
        expected = seen;
        seen = atomicCAS(&arrived, expected, expected + 1);
    }
    int total = 1;
#ifdef VOLATILE
    __shared__ volatile int partial[48];
    partial[lane] = total;
    for (int step = 16; step > 0; step /= 2) partial[lane] = total += partial[lane + step];
#elif defined(ACTIVE_MASK)
    unsigned mask = __activemask();
    for (int step = 16; step > 0; step /= 2) total += __shfl_down_sync(mask, total, step);
#endif
    if (lane == 0) *result = total;
}

int main() { return launch(sum, 32); }
