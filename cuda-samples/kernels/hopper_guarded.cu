// Compiles for any target, and is a trap on all but sm_90a.
#include "launch.cuh"

__global__ void hopper_guarded(int *done) {
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
    asm volatile("wgmma.fence.sync.aligned;");
    *done = 1;
#else
    __trap();
#endif
}

int main() { return launch(hopper_guarded, 128); }
