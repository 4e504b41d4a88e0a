// A trap unless it is built for a family target such as sm_100f.
__global__ void family(int *result) {
#if defined(__CUDA_ARCH_FAMILY_SPECIFIC__)
    *result = __CUDA_ARCH_FAMILY_SPECIFIC__;
#else
    __trap();
#endif
}
