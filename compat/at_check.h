/* nvcc-shim: PyTorch renamed this. */
#define AT_CHECK TORCH_CHECK
