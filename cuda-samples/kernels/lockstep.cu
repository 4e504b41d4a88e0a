// Sums a 1 from each thread of a warp, with no __syncwarp. It prints 32 only if the threads meet again by themselves
// after the loop, as they do below compute_70. Define VOLATILE or ACTIVE_MASK to choose how it sums.
#include "launch.cuh"

__device__ int turn;

__global__ void sum(int *result) {
    int lane = threadIdx.x;
    for (bool has_had_its_turn = false; !has_had_its_turn;) has_had_its_turn = atomicCAS(&turn, lane, lane + 1) == lane;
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
