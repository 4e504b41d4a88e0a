// Prints the __CUDA_ARCH__ of the image that the driver picked, plus 1 for sm_90a.
#include "launch.cuh"

__global__ void report_arch(int *arch) {
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
    *arch = __CUDA_ARCH__ + 1;
#elif defined(__CUDA_ARCH__)
    *arch = __CUDA_ARCH__;
#endif
}

int main() { return launch(report_arch); }
