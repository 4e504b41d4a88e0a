/* nvcc-shim: two helpers that came with every header of THC. */
#pragma once
#ifdef __cplusplus

#define THCudaCheck C10_CUDA_CHECK

template <class T>
#ifdef __CUDACC__
__host__ __device__
#endif
inline T THCCeilDiv(T dividend, T divisor) { return (dividend + divisor - 1) / divisor; }

#endif
