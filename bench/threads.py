"""threads=auto on one file with idle cores, and on a build that already fills the machine.

Usage: threads.py NVCC_SHIM TOOLS_DIRECTORY
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import verdict

CORES = len(os.sched_getaffinity(0))
MIN_SPEEDUP = 2.5 if CORES >= 16 else 1.5
MAX_SLOWDOWN = 1.03
ROUNDS = 2
COMPILERS = {"cicc", "ptxas", "cc1plus", "cudafe++"}
SOURCE = """#include <cub/device/device_radix_sort.cuh>
template <class T> void sort(void *scratch, size_t bytes, T *keys, int count) {
    cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, keys, keys, keys, count);
}
template void sort(void *, size_t, int *, int);
template void sort(void *, size_t, double *, int);
"""


def running_compilers() -> int:
    count = 0
    for name in Path("/proc").glob("[0-9]*/comm"):
        with contextlib.suppress(OSError):
            count += name.read_text().strip() in COMPILERS
    return count


def measured(command: list[str]) -> tuple[float, int]:
    """The time, and the most compilers that were seen at once."""
    start, most = time.perf_counter(), 0
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            most = max(most, running_compilers())
            time.sleep(0.05)
    if process.returncode:
        sys.exit(f"{command} exited with {process.returncode}")
    return time.perf_counter() - start, most


def main() -> int:
    program, nvcc = str(Path(sys.argv[1]).resolve()), Path(sys.argv[2], "cuda-13/bin/nvcc").resolve()
    run = [program, "run", "--quiet", f"--nvcc={nvcc}", "--cuda-compute-capabilities=7.5,8.0,8.9,9.0"]
    objects, misses = [f"{index}.o" for index in range(2 * CORES)], []
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["XDG_DATA_HOME"] = scratch
        Path("k.cu").write_text(SOURCE)
        Path("Makefile").write_text("%.o:\n\t@nvcc -c k.cu -o $@\n")
        print(f"| On {CORES} cores | Unset | auto | Speed-up | Most compilers |\n|---|---|---|---|---|")
        for name, build, least in [
            ("one file, four targets", ["nvcc", "-c", "k.cu"], MIN_SPEEDUP),
            (f"{len(objects)} such files, make -j{CORES}", ["make", "-rB", f"-j{CORES}", *objects], 1 / MAX_SLOWDOWN),
        ]:
            rounds = [[measured([*run, *auto, *build]) for auto in ([], ["--threads=auto"])] for _ in range(ROUNDS)]
            unset, auto = (min(taken for taken, _ in column) for column in zip(*rounds))
            most = max(compilers for _, (_, compilers) in rounds)
            print(f"| {name} | {unset:.1f} s | {auto:.1f} s | {unset / auto:.2f}x | {most} |", flush=True)
            misses += [f"{name}: under {least:.2f}x"] if unset / auto < least else []
            misses += [f"{name}: over {2 * CORES} compilers"] if most > 2 * CORES else []
    return verdict(misses)


if __name__ == "__main__":
    sys.exit(main())
