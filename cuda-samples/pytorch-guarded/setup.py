"""A PyTorch extension whose kernel writes 42 only where the variable GUARD, a preprocessor condition, holds."""

import os
import shlex

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

os.environ["TORCH_CUDA_ARCH_LIST"] = os.environ.get("TORCH_CUDA_ARCH_LIST") or "9.0a"
flags = ["-DGUARD=" + os.environ["GUARD"], *shlex.split(os.environ.get("FLAGS", ""))]
setup(
    name="guarded",
    ext_modules=[CUDAExtension("guarded", ["guarded.cu"], extra_compile_args={"nvcc": flags})],
    cmdclass={"build_ext": BuildExtension},
)
