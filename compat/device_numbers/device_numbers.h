/* nvcc-shim: before CUDA 13, these two functions took the number of a device, or cudaCpuDeviceId. */
#pragma once
#ifdef __cplusplus

static inline cudaMemLocation nvcc_shim_location(int device) {
    cudaMemLocation location;
    location.type = device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
    location.id = device == cudaCpuDeviceId ? 0 : device;
    return location;
}

static inline cudaError_t cudaMemPrefetchAsync(const void *data, size_t bytes, int device, cudaStream_t stream = 0) {
    return cudaMemPrefetchAsync(data, bytes, nvcc_shim_location(device), 0, stream);
}

static inline cudaError_t cudaMemAdvise(const void *data, size_t bytes, cudaMemoryAdvise advice, int device) {
    // These two concern no device, and ignored the number.
    bool has_no_device = advice == cudaMemAdviseSetReadMostly || advice == cudaMemAdviseUnsetReadMostly;
    return cudaMemAdvise(data, bytes, advice, nvcc_shim_location(has_no_device ? cudaCpuDeviceId : device));
}

#endif
