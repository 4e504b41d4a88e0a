// Assembles for sm_90a alone: ptxas rejects every other target.
__global__ void hopper_bare(int *done) {
    asm volatile("wgmma.fence.sync.aligned;");
    *done = 1;
}
