"""What --nvcc=auto adds to run, once the toolkit has been fetched.

Usage: auto.py NVCC_SHIM TOOLS_DIRECTORY
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from measure import KERNELS, POLICY, seconds, verdict

PAIRS = 51
MAX_EXTRA_SECONDS = 0.05


def main() -> int:
    program, tools = str(Path(sys.argv[1]).resolve()), Path(sys.argv[2]).resolve()
    os.chdir(KERNELS.parent)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(XDG_DATA_HOME=scratch, XDG_CACHE_HOME=scratch, PATH=f"{tools}/venv/bin:/usr/bin:/bin")
        auto = [program, "run", "--quiet", *POLICY, "--nvcc=auto", "--cuda-version=13.0", "--", "/bin/true"]
        os.environ["NVCC_SHIM_LIBRARIES"] = "nvjpeg,nvml"
        first = seconds(auto)
        nvcc = subprocess.check_output(["find", scratch, "-type", "f", "-path", "*/cu13/bin/nvcc"], text=True).strip()
        named = [program, "run", "--quiet", *POLICY, "--libraries=none", f"--nvcc={nvcc}", "--", "/bin/true"]
        pairs = [(seconds(named), seconds(auto)) for _ in range(PAIRS)]
    base, extra = median(named for named, _ in pairs), median(auto - named for named, auto in pairs)
    print(f"The first run, which fetches, takes {first:.0f} s.")
    print(f"A later one takes {extra * 1000:.1f} ms more than the {base * 1000:.1f} ms with that toolkit's path.")
    return verdict([f"auto adds over {MAX_EXTRA_SECONDS} s"] if extra > MAX_EXTRA_SECONDS else [])


if __name__ == "__main__":
    sys.exit(main())
