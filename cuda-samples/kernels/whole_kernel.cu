// One kernel exists only from 9.0 on, and the host code can launch it.
__global__ void everywhere(int *result) { *result = 1; }

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
__global__ void from_hopper(int *result) { *result = 42; }
#endif
