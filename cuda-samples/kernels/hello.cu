#include <cstdio>

__global__ void hello(int id) { printf("Hello from %d\n", id); }

int main() {
    hello<<<1, 1>>>(7);
    return cudaDeviceSynchronize();
}
