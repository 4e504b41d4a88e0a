/* nvcc-shim: since CUDA 12.9, this header lies only under nvtx3. */
#include <nvtx3/nvToolsExtCuda.h>
