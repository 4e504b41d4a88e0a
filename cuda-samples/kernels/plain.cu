// Builds for any target. With no main, it also serves for PTX and cubin output.
__global__ void scale(float *values, float factor) { values[threadIdx.x] *= factor; }
