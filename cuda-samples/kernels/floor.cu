// Has a floor: ptxas rejects cp.async below sm_80.
__global__ void needs_ampere(int *done) {
    asm volatile("cp.async.wait_all;");
    *done = 1;
}
