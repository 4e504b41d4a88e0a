"""Makes sound and broken installs from real packages, and compares audit with what Python does.

Usage: check.py NVCC_SHIM TOOLS_DIRECTORY
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM, TOOLS = sys.argv[1], Path(sys.argv[2]).resolve()
FOR_CUDA_12, FOR_CUDA_13 = "torch-2.8.0", "torch-2.11.0"

TORCH = "import torch"
# These packages hide the loader's error, so their modules are loaded by path.
LOAD = """
import ctypes, glob, os, site
paths = glob.glob(site.getsitepackages()[0] + '/{}')
assert paths
for path in paths:
    ctypes.CDLL(path, os.RTLD_NOW)
"""
VISION, AUDIO, XFORMERS = (
    TORCH + LOAD.format(path) for path in ["torchvision/_C*.so", "torchaudio/lib/libtorchaudio.so", "xformers/_C.so"]
)
JAX = "import jax, jax_cuda12_plugin._linalg, jax_cuda12_plugin._solver"
CUPY = f"{TORCH}; import cupy.cuda.thrust, cupy.cuda.cub"
# Only a session loads its CUDA provider, and crashes with no driver. The loader starts a file once it is bound.
ONNX = """
import os, subprocess, sys
session = '''
import onnxruntime, onnxruntime.datasets as data
onnxruntime.preload_dlls()
onnxruntime.InferenceSession(data.get_example('mul_1.onnx'), providers=['CUDAExecutionProvider'])
'''
told = subprocess.run([sys.executable, '-c', session], env={**os.environ, 'LD_DEBUG': 'libs'}, capture_output=True)
assert any(b'calling init' in line and b'providers_cuda' in line for line in told.stderr.splitlines())
"""

# The environment to start from, what pip installs or with a minus removes, and the import.
SOUND = [
    (FOR_CUDA_12, "", TORCH),
    (FOR_CUDA_13, "", TORCH),
    (FOR_CUDA_12, "torchvision==0.23.0", VISION),
    (FOR_CUDA_13, "torchvision==0.26.0", VISION),
    (FOR_CUDA_12, "torchaudio==2.8.0", AUDIO),
    (FOR_CUDA_13, "torchaudio==2.11.0", AUDIO),
    (FOR_CUDA_12, "xformers==0.0.32.post2", XFORMERS),
    (FOR_CUDA_12, "nvidia-nccl-cu12==2.27.7", TORCH),
    (FOR_CUDA_12, "+ jax==0.7.1 jax-cuda12-plugin==0.7.1", JAX),
    (FOR_CUDA_12, "+ cupy-cuda12x==13.6.0", CUPY),
    (FOR_CUDA_12, "+ onnxruntime-gpu==1.22.0", ONNX),
]
BROKEN = [
    (FOR_CUDA_12, "torchvision==0.26.0", VISION),
    (FOR_CUDA_13, "torchvision==0.23.0", VISION),
    (FOR_CUDA_12, "torchvision==0.21.0", VISION),
    (FOR_CUDA_12, "torchaudio==2.6.0", AUDIO),
    (FOR_CUDA_12, "torchaudio==2.7.1", AUDIO),
    (FOR_CUDA_12, "xformers==0.0.29.post3", XFORMERS),
    (FOR_CUDA_12, "nvidia-nccl-cu12==2.18.3", TORCH),
    (FOR_CUDA_12, "nvidia-nvjitlink-cu12==12.1.105", TORCH),
    (FOR_CUDA_12, "nvidia-cuda-runtime-cu12==12.1.105", TORCH),
    (FOR_CUDA_12, "- nvidia-cudnn-cu12", TORCH),
    (FOR_CUDA_13, "- nvidia-cusparselt-cu13", TORCH),
]


def install(base, change, directory):
    """Copies an environment by hard links. pip removes a file before it writes one, which spares the original."""
    subprocess.run(["cp", "-al", TOOLS / base, directory], check=True)
    words = change.split()
    if words:
        command = {"+": ["install"], "-": ["uninstall", "-y"]}.get(words[0])
        arguments = [*command, *words[1:]] if command else ["install", "--no-deps", *words]
        subprocess.run([directory / "bin/python", "-m", "pip", "--quiet", *arguments], check=True)


def judge(base, change, statement, directory):
    """Returns whether Python imports it, and audit's reasons why it would not."""
    install(base, change, directory)
    imports = subprocess.run([directory / "bin/python", "-B", "-c", statement], capture_output=True, text=True)
    audited = subprocess.run([PROGRAM, "audit", "--json", "--gpu=9.0", directory], capture_output=True, check=True)
    document = json.loads(audited.stdout)
    cells = [row["gpus"]["9.0"] for row in document["rows"]]
    reasons = [cell["why"] for cell in cells if cell["outcome"] == "lacks"]
    print(f"{base} {change}\n  Python: {imports.stderr.strip()[-200:] if imports.returncode else 'imports it'}")
    print(f"  audit: {reasons[0] if reasons else 'loads'}", flush=True)
    for doubt in document.get("may_not_load", []):
        print(f"  cannot tell of {Path(doubt['file']).name}: {doubt['why']}")
    shutil.rmtree(directory)
    return imports.returncode == 0, not reasons


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=TOOLS) as scratch:
        cases = [(case, case in SOUND) for case in SOUND + BROKEN]
        wrong = [case[:2] for case, loads in cases if judge(*case, Path(scratch, "env")) != (loads, loads)]
    print(f"{len(cases) - len(wrong)} of {len(cases)} are as expected", *wrong, sep="\n")
    sys.exit(bool(wrong))
