"""inspect and verify beside cuobjdump on NCCL, their heap, and how they scale with the number of files.

Usage: reader.py NVCC_SHIM TOOLS_DIRECTORY
"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 5
MAX_HEAP = 100
POLICY = ["--cuda-compute-capabilities=8.0,9.0", "--cuda-ptx-architectures=9.0"]


def seconds(command: list[str], runs: int = 1) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        status = subprocess.run(command, stdout=subprocess.DEVNULL).returncode
        times.append(time.perf_counter() - start)
        # verify exits 1 on a miss, which is a judgement all the same.
        if status != 0 and not (status == 1 and "verify" in command):
            sys.exit(f"{command} exited with {status}")
    return min(times)


def peak_heap_megabytes(command: list[str]) -> float:
    """The highest anonymous memory seen while it runs, which leaves the mapped input out."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, int(found[1]) if found else 0)
    return peak / 1000


def scaling(verify: list[str], nvcc: Path) -> float:
    """How much longer ten times the files take."""
    with tempfile.TemporaryDirectory() as scratch:
        sample, times = Path(scratch, "plain.o"), []
        source = Path(__file__).parents[1] / "cuda-samples/kernels/plain.cu"
        subprocess.run([nvcc, "-c", "-arch=sm_80", source, "-o", sample], check=True)
        for count in (1000, 10000):
            for index in range(count):
                directory = Path(scratch, str(count), str(index // 100))
                directory.mkdir(parents=True, exist_ok=True)
                shutil.copy(sample, directory / f"{index}.o")
            times.append(seconds([*verify, f"{scratch}/{count}"], 3 * ROUNDS))
    print(f"\nverify on 1,000 and 10,000 objects: {times[0]:.3f} s and {times[1]:.3f} s, {times[1] / times[0]:.1f}x")
    return times[1] / times[0]


def main() -> int:
    program, tools = sys.argv[1], Path(sys.argv[2])
    library = str(tools / "vendor/unpacked/nvidia/nccl/lib/libnccl.so.2")
    verify = [program, "verify", "--strict", *POLICY]
    # Each command, its runs per round, and how many times faster than cuobjdump it must be.
    commands = {
        "cuobjdump -lelf -lptx": ([str(tools / "cuda-13/bin/cuobjdump"), "-lelf", "-lptx", library], 1, 0),
        "inspect --json": ([program, "inspect", "--json", library], 20, 100),
        "verify --strict": ([*verify, library], 1, 1),
    }
    rounds = [[seconds(command, runs) for command, runs, _ in commands.values()] for _ in range(ROUNDS)]
    shortest, misses = [min(times) for times in zip(*rounds)], []
    print("| On libnccl.so.2 | Time | Faster than cuobjdump | Heap |\n|---|---|---|---|")
    for (name, (command, _, target)), taken in zip(commands.items(), shortest):
        speedup, heap = shortest[0] / taken, peak_heap_megabytes(command)
        print(f"| {name} | {taken * 1000:.1f} ms | {speedup:.1f}x | {heap:.0f} MB |")
        misses += [f"{name}: under {target}x"] if speedup < target else []
        misses += [f"{name}: over {MAX_HEAP} MB"] if target and heap > MAX_HEAP else []
    misses += ["ten times the files: over 10x"] if scaling(verify, tools / "cuda-13/bin/nvcc") > 10 else []
    print("\n" + ("\n".join("MISSED " + miss for miss in misses) or "Every target is met."))
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
