// Draws numbers with cuRAND, and adds them up with cuBLAS and on the host. It exits 0 if the sums agree.
#include <cmath>
#include <cstdio>
#include <cublas_v2.h>
#include <curand.h>

__global__ void twice(float *values) { values[threadIdx.x] *= 2; }

int main() {
    const int count = 1024;
    float *values = nullptr, by_cublas = 0, by_host = 0;
    curandGenerator_t generator;
    cublasHandle_t handle;
    if (cudaMallocManaged(&values, count * sizeof *values) || curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT) ||
        curandGenerateUniform(generator, values, count) || cublasCreate(&handle)) {
        return 2;
    }
    twice<<<1, count>>>(values);
    cublasSasum(handle, count, values, 1, &by_cublas);
    cudaDeviceSynchronize();
    for (int index = 0; index < count; index++) by_host += values[index];
    printf("%.2f by cuBLAS, %.2f by the host\n", by_cublas, by_host);
    // Twice a uniform number has a mean of 1.
    return std::fabs(by_cublas - by_host) > 0.01f || std::fabs(by_host - count) > 100;
}
