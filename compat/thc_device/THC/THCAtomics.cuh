/* nvcc-shim: PyTorch moved this header. */
#include <ATen/cuda/Atomic.cuh>
