/* Shows a configure probe the GPUs of the policy, unless the CUDA runtime finds one of them here. */
#if !defined(NVCC_SHIM_PROBE_H) && !defined(__CUDA_ARCH__)
#define NVCC_SHIM_PROBE_H
#pragma GCC system_header

#include <cuda_runtime_api.h>
#include <string.h>

static const int nvcc_shim_gpus[] = {@GPUS@};

static inline int nvcc_shim_has_real_gpu(void) {
    int count = 0, major = 0, minor = 0;
    if (cudaGetDeviceCount(&count) != cudaSuccess) return 0;
    while (count-- > 0) {
        cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, count);
        cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, count);
        for (size_t shown = 0; shown < sizeof nvcc_shim_gpus / sizeof *nvcc_shim_gpus; shown++)
            if (nvcc_shim_gpus[shown] == 10 * major + minor) return 1;
    }
    return 0;
}

static inline cudaError_t nvcc_shim_count(int *count) {
    if (nvcc_shim_has_real_gpu()) return cudaGetDeviceCount(count);
    *count = sizeof nvcc_shim_gpus / sizeof *nvcc_shim_gpus;
    return cudaSuccess;
}

static inline cudaError_t nvcc_shim_select(int device) {
    if (nvcc_shim_has_real_gpu()) return cudaSetDevice(device);
    return (size_t)device < sizeof nvcc_shim_gpus / sizeof *nvcc_shim_gpus ? cudaSuccess : cudaErrorInvalidDevice;
}

static inline cudaError_t nvcc_shim_current(int *device) {
    if (nvcc_shim_has_real_gpu()) return cudaGetDevice(device);
    *device = 0;
    return cudaSuccess;
}

static inline cudaError_t nvcc_shim_properties(struct cudaDeviceProp *properties, int device) {
    if (nvcc_shim_has_real_gpu()) return cudaGetDeviceProperties(properties, device);
    if (nvcc_shim_select(device) != cudaSuccess) return cudaErrorInvalidDevice;
    memset(properties, 0, sizeof *properties);
    strcpy(properties->name, "NVIDIA GPU (nvcc-shim)");
    properties->major = nvcc_shim_gpus[device] / 10;
    properties->minor = nvcc_shim_gpus[device] % 10;
    return cudaSuccess;
}

static inline cudaError_t nvcc_shim_attribute(int *value, enum cudaDeviceAttr attribute, int device) {
    int is_capability = attribute == cudaDevAttrComputeCapabilityMajor || attribute == cudaDevAttrComputeCapabilityMinor;
    if (!is_capability || nvcc_shim_has_real_gpu()) return cudaDeviceGetAttribute(value, attribute, device);
    if (nvcc_shim_select(device) != cudaSuccess) return cudaErrorInvalidDevice;
    *value = attribute == cudaDevAttrComputeCapabilityMajor ? nvcc_shim_gpus[device] / 10 : nvcc_shim_gpus[device] % 10;
    return cudaSuccess;
}

/* CUDA 12 has a macro of this name. */
#undef cudaGetDeviceProperties
#define cudaGetDeviceProperties nvcc_shim_properties
#define cudaGetDeviceCount nvcc_shim_count
#define cudaDeviceGetAttribute nvcc_shim_attribute
#define cudaGetDevice nvcc_shim_current
#define cudaSetDevice nvcc_shim_select

#endif
