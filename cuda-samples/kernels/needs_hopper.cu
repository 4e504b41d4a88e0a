#if __CUDA_ARCH__ == 800
#error needs Hopper
#endif
__global__ void k(int *p) { *p = 1; }
