/* nvcc-shim: apart from texture and surface references, which stay an error, this header only included others. */
#if defined(__cplusplus) && defined(__CUDACC__)
#include <channel_descriptor.h>
#include <cuda_runtime_api.h>
#endif
