// Launches from the device, which links cudadevrt and all of its targets.
#include "launch.cuh"

__global__ void child(int *result) { *result = 7; }

__global__ void parent(int *result) { child<<<1, 1>>>(result); }

int main() { return launch(parent); }
