#include <c10/cuda/CUDAException.h>
#include <torch/extension.h>

__global__ void axpy_kernel(float a, const float *x, float *y, int64_t count) {
    int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (index < count) y[index] += a * x[index];
}

torch::Tensor axpy(float a, torch::Tensor x, torch::Tensor y) {
    auto result = y.clone();
    axpy_kernel<<<(x.numel() + 255) / 256, 256>>>(a, x.data_ptr<float>(), result.data_ptr<float>(), x.numel());
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return result;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("axpy", &axpy); }
