"""Builds the programs that need a certain toolkit. This needs no GPU.

They show each way in which a driver picks an image or nvcc packs one, and lockstep code under the shim.
Usage: driver_cases.py NVCC_SHIM TOOLS_DIRECTORY OUTPUT_DIRECTORY
"""

import itertools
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

# The options in the --help of nvcc and fatbinary that change how an image is stored.
PACKINGS = [
    "--no-compress",
    "--compress-mode=none",
    "--compress-mode=speed",
    "--compress-mode=balance",
    "--compress-mode=size",
    "-Xfatbin=-compress-all",
    "-Xfatbin=-compress-all --compress-mode=speed",
    "-Xfatbin=-compress-all --compress-mode=balance",
    "-Xfatbin=-no-asm",
    "-G",
    "-lineinfo",
    "-rdc=true",
    "-rdc=true --relocatable-ptx",
]
PACKINGS_OF_13 = ["--concat", "--concat --compress-mode=size", "--concat --compress-mode=speed", "--concat -rdc=true"]
PACKED_IMAGES = {"sass": [("80", "sm_80"), ("90", "sm_90")], "ptx": [("80", "sm_80"), ("80", "compute_80")]}

# The flags and the mode of each build of lockstep.cu, with CUDA 12.9 for a GPU of 9.0.
LOCKSTEP_CASES = {
    f"lockstep-{way}-{request}-{mode}": ([f"-D{way}", *flags], mode)
    for way in ("VOLATILE", "ACTIVE_MASK")
    for request, flags in [("default", []), ("asked", ["-gencode=arch=compute_60,code=sm_90"])]
    for mode in ("replace", "force")
}
KERNELS = Path(__file__).parents[2] / "cuda-samples/kernels"


def packed_cases():
    """Returns the toolkit, the images and the options of each packed program, by its name."""
    packings = [*itertools.product(("12.9", "13"), PACKINGS), *itertools.product(("13",), PACKINGS_OF_13)]
    return {
        f"{kind}-{toolkit}{options.replace(' ', '')}": (toolkit, images, options.split())
        for toolkit, options in packings
        for kind, images in PACKED_IMAGES.items()
    }


def build(nvcc, images, options, program):
    source = KERNELS / "report_arch.cu"
    targets = [f"-gencode=arch=compute_{arch},code={code}" for arch, code in images]
    subprocess.run([nvcc, *targets, *options, "-Wno-deprecated-gpu-targets", source, "-o", program], check=True)


if __name__ == "__main__":
    shim, tools, output = sys.argv[1], Path(sys.argv[2]).resolve(), Path(sys.argv[3])
    output.mkdir(exist_ok=True)
    for name, (toolkit, images) in CASES.items():
        build(tools / f"cuda-{toolkit}/bin/nvcc", images, [], output / name)
    for name, (toolkit, images, options) in packed_cases().items():
        build(tools / f"cuda-{toolkit}/bin/nvcc", images, options, output / name)
    for name, (flags, mode) in LOCKSTEP_CASES.items():
        settings = [f"--nvcc={tools}/cuda-12.9/bin/nvcc", "--cuda-compute-capabilities=9.0", f"--on-conflict={mode}"]
        compile_it = ["nvcc", "-Wno-deprecated-gpu-targets", *flags, KERNELS / "lockstep.cu", "-o", output / name]
        subprocess.run([shim, "run", "--quiet", *settings, "--", *compile_it], check=True)
