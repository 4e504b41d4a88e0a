"""What it costs audit to check that the files of PyTorch's environment load.

The peer is audit on the same files in a directory that is no environment, where it reads only their device code.

Usage: loading.py NVCC_SHIM TOOLS_DIRECTORY
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from measure import peak_heap_megabytes, seconds, verdict

PAIRS = 9
MAX_RATIO = 1.5
MAX_HEAP = 150


def main() -> int:
    program, tools = sys.argv[1], Path(sys.argv[2]).resolve()
    environment = tools / "torch-2.11.0"
    (packages,) = environment.glob("lib/python*/site-packages")
    with tempfile.TemporaryDirectory(dir=tools) as scratch:
        subprocess.run(["cp", "-al", packages, Path(scratch, "files")], check=True)
        whole, peer = ([program, "audit", "--gpu=9.0", str(path)] for path in (environment, scratch))
        seconds(whole)
        pairs = [(seconds(whole), seconds(peer)) for _ in range(PAIRS)]
    ratio, heap = median(one / other for one, other in pairs), peak_heap_megabytes(whole)
    taken = median(one for one, _ in pairs)
    print(f"audit on PyTorch 2.11's environment: {taken:.2f} s, {ratio:.2f}x its device code alone, {heap:.0f} MB")
    misses = [f"over {MAX_RATIO}x"] if ratio > MAX_RATIO else []
    return verdict(misses + ([f"over {MAX_HEAP} MB"] if heap > MAX_HEAP else []))


if __name__ == "__main__":
    sys.exit(main())
