// Runs a kernel that writes one int, and prints the value or the CUDA error.
#pragma once

extern "C" int printf(const char *, ...);

static int launch(void (*kernel)(int *), int threads = 1) {
    int *on_device = nullptr, value = 0;
    cudaError_t status = cudaMalloc(&on_device, sizeof value);
    if (status == cudaSuccess) status = cudaMemset(on_device, 0, sizeof value);
    if (status == cudaSuccess) {
        kernel<<<1, threads>>>(on_device);
        status = cudaGetLastError();
    }
    if (status == cudaSuccess) status = cudaMemcpy(&value, on_device, sizeof value, cudaMemcpyDeviceToHost);
    if (status != cudaSuccess) {
        printf("error %d: %s\n", status, cudaGetErrorString(status));
        return 1;
    }
    printf("%d\n", value);
    return 0;
}
