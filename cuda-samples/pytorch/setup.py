"""A PyTorch extension that hard-codes a target which is wrong for most GPUs."""

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="axpy",
    ext_modules=[
        CUDAExtension("axpy", ["axpy.cu"], extra_compile_args={"nvcc": ["-gencode=arch=compute_75,code=sm_75"]}),
    ],
    cmdclass={"build_ext": BuildExtension},
)
