# Reaches nvcc by an absolute path, so a shim on PATH alone would be bypassed.
NVCC_UNDER_ROOT = "$(CUDA_HOME)/bin/nvcc"
KERNELS = $(dir $(lastword $(MAKEFILE_LIST)))../kernels

plain: $(KERNELS)/report_arch.cu
	$(NVCC_UNDER_ROOT) -gencode arch=compute_75,code=sm_75 -o $@ $<
