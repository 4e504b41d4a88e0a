"""threads=auto in a cgroup with a quarter of the memory that make -j16 needs, and with ample memory.

It must be allowed to make a memory cgroup below its own, as root is under cgroup version 1, or in a delegated one.
Usage: memory.py NVCC_SHIM TOOLS_DIRECTORY
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from measure import KERNELS, verdict

JOBS = 16
PAIRS = 5
MAX_SLOWDOWN = 1.25
MIN_SPEED_WITH_AMPLE_MEMORY = 0.97
SOURCES = {
    "large": "#include <cub/warp/warp_reduce.cuh>\n#include <regex>\n__global__ void large(int *out) { *out = 1; }\n",
    "medium": "#include <regex>\n__global__ void medium(int *out) { *out = 1; }\n",
    "small": (KERNELS / "plain.cu").read_text(),
}
# With only four large files, a quarter of the memory could be less than one of them needs alone.
FILES = ["large", "small", "large", "medium"] * 4


class Group:
    """A memory cgroup."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        is_version_1 = (directory / "memory.limit_in_bytes").exists()
        self.limit = directory / ("memory.limit_in_bytes" if is_version_1 else "memory.max")
        self.peak = directory / ("memory.max_usage_in_bytes" if is_version_1 else "memory.peak")

    def seconds(self, command: list[str]) -> float | None:
        """Returns None if the command fails."""
        enter = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(self.directory / "cgroup.procs")]
        start = time.perf_counter()
        status = subprocess.run([*enter, *command], stderr=subprocess.DEVNULL).returncode
        return time.perf_counter() - start if status == 0 else None


@contextlib.contextmanager
def new_group(limit: int | None = None) -> Iterator[Group]:
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    parent = f"/sys/fs/cgroup/memory{own['memory']}" if "memory" in own else f"/sys/fs/cgroup{own['']}"
    try:
        group = Group(Path(tempfile.mkdtemp(prefix="nvcc-shim-", dir=parent)))
    except OSError as error:
        sys.exit(f"cannot make a cgroup under {parent}, so nothing was measured: {error}")
    try:
        if not group.peak.exists():
            sys.exit(
                f"{parent} gives its cgroups no memory controller, so nothing was measured; run from one that does"
            )
        if limit:
            group.limit.write_text(str(limit))
        yield group
    finally:
        while (group.directory / "cgroup.procs").read_text():
            time.sleep(0.1)
        group.directory.rmdir()


def timed(command: list[str], limit: int | None) -> float | None:
    with new_group(limit) as group:
        return group.seconds(command)


def best_by_hand(run: list[str], limit: int) -> int:
    """Raises -j until the build is killed or fills the cores. Returns the fastest number of jobs."""
    results = []
    for jobs in range(1, JOBS):
        seconds = timed([*run, "make", "-srB", f"-j{jobs}"], limit)
        if seconds is None:
            break
        results.append((seconds, jobs))
        if jobs >= len(os.sched_getaffinity(0)):
            break
    if not results:
        sys.exit("even -j1 is killed in a quarter of the memory, so nothing was measured")
    return min(results)[1]


def paired_ratios(baseline: list[str], auto: list[str], limit: int | None) -> list[float]:
    """Returns the time of `auto` over that of `baseline`, for each of several pairs of runs.

    A shared machine's speed drifts, so each run is compared with its neighbour, and they take turns to go first.
    """
    ratios = []
    turns = [("baseline", baseline), ("auto", auto)]
    for _ in range(PAIRS):
        seconds = {}
        for name, command in turns:
            seconds[name] = timed(command, limit) or sys.exit(f"MISSED a build that should finish failed: {command}")
        ratios.append(seconds["auto"] / seconds["baseline"])
        turns.reverse()
    return ratios


def with_spread(ratios: list[float]) -> str:
    return f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


def compare(run: list[str]) -> list[str]:
    """Prints the results, and returns the misses."""
    plain, auto = [*run, "make", "-srB", f"-j{JOBS}"], [*run, "--threads=auto", "make", "-srB", f"-j{JOBS}"]
    with new_group() as group:
        if group.seconds(plain) is None:
            return ["the plain build failed with ample memory"]
        needed = int(group.peak.read_text())
    limit = needed // 4
    if timed(plain, limit) is not None:
        return ["the plain build was not killed in a quarter of its memory, so that limit shows nothing"]
    print(f"make -j{JOBS} needs {needed >> 20} MiB. In {limit >> 20} MiB, it is killed.")

    jobs = best_by_hand(run, limit)
    slowdowns = paired_ratios([*run, "make", "-srB", f"-j{jobs}"], auto, limit)
    print(f"With auto it takes {with_spread(slowdowns)} the time of -j{jobs} there.")
    speeds = [1 / ratio for ratio in paired_ratios(plain, auto, None)]
    print(f"With ample memory, auto has {with_spread(speeds)} the speed of the plain build.")

    misses = []
    if median(slowdowns) > MAX_SLOWDOWN:
        misses.append(f"tight memory: over {MAX_SLOWDOWN}x")
    if median(speeds) < MIN_SPEED_WITH_AMPLE_MEMORY:
        misses.append(f"ample memory: under {MIN_SPEED_WITH_AMPLE_MEMORY}x")
    return misses


def main() -> int:
    program, nvcc = str(Path(sys.argv[1]).resolve()), Path(sys.argv[2], "cuda-13/bin/nvcc").resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["XDG_DATA_HOME"] = scratch
        for index, size in enumerate(FILES):
            Path(f"{index}.cu").write_text(SOURCES[size])
        objects = " ".join(f"{index}.o" for index in range(len(FILES)))
        Path("Makefile").write_text(f"all: {objects}\n%.o: %.cu\n\t@nvcc -c -arch=sm_90 -I{KERNELS} $<\n")
        return verdict(compare([program, "run", "--quiet", f"--nvcc={nvcc}", "--cuda-compute-capabilities=9.0"]))


if __name__ == "__main__":
    sys.exit(main())
