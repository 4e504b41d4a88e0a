#include <ATen/ops/zeros.h>
#include <torch/csrc/utils/pybind.h>

__global__ void guarded(int *result) {
#if GUARD
    *result = 42;
#endif
}

at::Tensor result() {
    auto value = at::zeros({1}, at::device(at::kCUDA).dtype(at::kInt));
    guarded<<<1, 1>>>(value.data_ptr<int>());
    return value;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("result", &result); }
