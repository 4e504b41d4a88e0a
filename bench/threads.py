"""threads=auto on one file with idle cores, and on a build that already fills the machine.

Usage: threads.py NVCC_SHIM TOOLS_DIRECTORY
"""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from measure import KERNELS, seconds, verdict

CORES = len(os.sched_getaffinity(0))
LEAST_SPEED = 0.97
COMPILERS = {"cicc", "ptxas", "cc1plus", "cudafe++"}
SOURCE = """#include <cub/device/device_radix_sort.cuh>
void sort(void *scratch, size_t bytes, int *keys, int count) {
    cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, keys, keys, keys, count);
}
"""
# A launcher that notes the CPU time of nvcc and its steps, which leaves the shim's own out.
TIMING_LAUNCHER = '#!/bin/bash\n"$@" || exit\ntimes >> cpu-times\n'


def running_compilers() -> int:
    count = 0
    for process in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            count += Path("/proc", process, "comm").read_text().strip() in COMPILERS
    return count


def most_compilers(command: list[str]) -> int:
    """Runs a build, and returns the most compilers that ran at once.

    This run is not timed. The watching takes a twentieth of a core, which would slow only a build that uses them all.
    """
    most = 0
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            most = max(most, running_compilers())
            time.sleep(0.05)
    if process.returncode:
        sys.exit(f"{command} exited with {process.returncode}")
    return most


@dataclass
class Run:
    seconds: float
    compilers_cpu_seconds: float


@dataclass
class Build:
    name: str
    command: list[str]
    pairs: int
    speed: Callable[[Run], float]
    # What the build is compared with has these flags, and no threads setting.
    flags_by_hand: list[str]


def builds_per_second(run: Run) -> float:
    return 1 / run.seconds


def cores_compiling(run: Run) -> float:
    """Returns how many cores were compiling, on average. This is the speed of a build that fills the machine.

    A shared core's pace changes by a tenth from one run to the next, which hides a loss of 3% in the time alone. It
    changes the compilers' CPU time just as much, so it cancels out here. Idle cores and the shim's work still count.
    """
    return run.compilers_cpu_seconds / run.seconds


def measured(command: list[str]) -> Run:
    times = Path("cpu-times")
    times.write_text("")
    elapsed = seconds(command)
    cpu_times = re.findall(r"(\d+)m(\d+)[.,](\d{3})s", times.read_text())
    return Run(elapsed, sum(60 * int(minutes) + float(f"{whole}.{part}") for minutes, whole, part in cpu_times))


def compare(run: list[str], build: Build) -> list[str]:
    """Prints the build's row, and returns its misses."""
    by_hand: list[Run] = []
    auto: list[Run] = []
    auto_command = [*run, "--threads=auto", *build.command]
    turns = [(by_hand, [*run, *build.command, *build.flags_by_hand]), (auto, auto_command)]
    # A shared machine's speed drifts, so neighbours are compared, and take turns to go first.
    for _ in range(build.pairs):
        for runs, command in turns:
            runs.append(measured(command))
        turns.reverse()
    speedups = [build.speed(after) / build.speed(before) for before, after in zip(by_hand, auto)]
    speedup = median(speedups)
    most = max(most_compilers(auto_command) for _ in range(build.pairs))
    times = " | ".join(f"{median(each.seconds for each in runs):.1f} s" for runs in (by_hand, auto))
    spread = f"{build.pairs}: {min(speedups):.2f}x to {max(speedups):.2f}x"
    print(f"| {build.name} | {times} | {speedup:.2f}x | {spread} | {most} |", flush=True)
    misses = [f"{build.name}: under {LEAST_SPEED:.2f}x"] if speedup < LEAST_SPEED else []
    return misses + ([f"{build.name}: over {2 * CORES} compilers"] if most > 2 * CORES else [])


def main() -> int:
    program, nvcc = str(Path(sys.argv[1]).resolve()), Path(sys.argv[2], "cuda-13/bin/nvcc").resolve()
    run = [program, "run", "--quiet", f"--nvcc={nvcc}", "--cuda-compute-capabilities=7.5,8.0,8.9,9.0"]
    objects = [f"{index}.o" for index in range(2 * CORES)]
    with_jobserver = ["make", "-srB", f"-j{CORES}", *objects]
    without_jobserver = ["xargs", "-a", "objects", f"-P{CORES}", "-n1", "nvcc", "-c", str(KERNELS / "plain.cu"), "-o"]
    builds = [
        Build("one CUB file", ["nvcc", "-c", "k.cu"], 7, builds_per_second, [f"--threads={CORES}"]),
        Build(f"{len(objects)} CUB files, make -j{CORES}", with_jobserver, 3, cores_compiling, []),
        Build(f"{len(objects)} one-line kernels, xargs -P{CORES}", without_jobserver, 7, cores_compiling, []),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["XDG_DATA_HOME"] = scratch
        Path("k.cu").write_text(SOURCE)
        Path("Makefile").write_text("%.o:\n\t@nvcc -c k.cu -o $@\n")
        Path("objects").write_text("\n".join(objects))
        launcher = Path(scratch, "timing")
        launcher.write_text(TIMING_LAUNCHER)
        launcher.chmod(0o755)
        run.append(f"--launcher={launcher}")
        print(f"| On {CORES} cores | By hand | auto | Speed | Pairs | Most compilers |\n|---|---|---|---|---|---|")
        return verdict([miss for build in builds for miss in compare(run, build)])


if __name__ == "__main__":
    sys.exit(main())
