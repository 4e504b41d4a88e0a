"""Builds one program for each way in which a driver picks an image. This needs no GPU.

Usage: driver_cases.py TOOLS_DIRECTORY OUTPUT_DIRECTORY
"""

import subprocess
import sys
from pathlib import Path

# The toolkit, and the images in their order as (arch, code).
CASES = {
    "sass-80": ("13", [("80", "sm_80")]),
    "sass-90": ("13", [("90", "sm_90")]),
    "sass-80-new-ptx-80": ("13", [("80", "sm_80"), ("80", "compute_80")]),
    "sass-80-ptx-80": ("12.9", [("80", "sm_80"), ("80", "compute_80")]),
    "ptx-80-ptx-90": ("12.9", [("80", "compute_80"), ("90", "compute_90")]),
    "ptx-90a": ("12.9", [("90a", "compute_90a")]),
    "ptx-100": ("12.9", [("100", "compute_100")]),
    "sass-90-sass-90a": ("13", [("90", "sm_90"), ("90a", "sm_90a")]),
    "sass-90a-sass-90": ("13", [("90a", "sm_90a"), ("90", "sm_90")]),
    "sass-90from80-ptx-90": ("12.9", [("80", "sm_90"), ("90", "compute_90")]),
    "sass-90from80-sass-90": ("13", [("80", "sm_90"), ("90", "sm_90")]),
    "sass-90-sass-90from80": ("13", [("90", "sm_90"), ("80", "sm_90")]),
}

if __name__ == "__main__":
    tools, output = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    output.mkdir(exist_ok=True)
    source = Path(__file__).parents[2] / "cuda-samples/kernels/report_arch.cu"
    for name, (toolkit, images) in CASES.items():
        targets = [f"-gencode=arch=compute_{arch},code={code}" for arch, code in images]
        nvcc = tools / f"cuda-{toolkit}/bin/nvcc"
        subprocess.run([nvcc, *targets, "-Wno-deprecated-gpu-targets", source, "-o", output / name], check=True)
