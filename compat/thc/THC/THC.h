/* nvcc-shim: those parts of THC that map exactly to ATen. Its tensors and its BLAS have no such map, and stay an error. */
#pragma once

#include <ATen/Context.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAException.h>

#include "../../thc_helpers.h"

/* There was one state, and nothing here needs it. The macros drop it, as PyTorch no longer defines the variable. */
struct THCState;
#define THCState_getCurrentStream(state) (c10::cuda::getCurrentCUDAStream().stream())
#define THCState_getCurrentStreamOnDevice(state, device) (c10::cuda::getCurrentCUDAStream(device).stream())
#define THCudaMalloc(state, bytes) c10::cuda::CUDACachingAllocator::raw_alloc(bytes)
#define THCudaFree(state, memory) c10::cuda::CUDACachingAllocator::raw_delete(memory)

inline THCState *nvcc_shim_start_cuda() {
    at::globalContext().lazyInitDevice(at::kCUDA);
    return nullptr;
}

/* These follow `at::globalContext().`, so they must start with one of its members. */
#define lazyInitCUDA() hasCUDA() ? nvcc_shim_start_cuda() : nullptr
#define getTHCState() hasCUDA() ? nvcc_shim_start_cuda() : nullptr
