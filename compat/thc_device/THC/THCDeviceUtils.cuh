/* nvcc-shim: PyTorch moved this header. */
#include <ATen/cuda/DeviceUtils.cuh>
