"""inspect, verify and audit beside cuobjdump on NCCL, and their heap.

Usage: reader.py NVCC_SHIM TOOLS_DIRECTORY
"""

import sys
from pathlib import Path

from measure import POLICY, peak_heap_megabytes, seconds, verdict

ROUNDS = 5
MAX_HEAP = 100


def main() -> int:
    program, tools = sys.argv[1], Path(sys.argv[2])
    library = str(tools / "vendor/unpacked/nvidia/nccl/lib/libnccl.so.2")
    # Each command, its runs per round, and how many times faster than cuobjdump it must be.
    commands = {
        "cuobjdump -lelf -lptx": ([str(tools / "cuda-13/bin/cuobjdump"), "-lelf", "-lptx", library], 1, 0),
        "inspect --json": ([program, "inspect", "--json", library], 20, 100),
        "audit --gpu 9.0": ([program, "audit", "--gpu", "9.0", library], 5, 10),
        "verify --strict": ([program, "verify", "--strict", *POLICY, library], 1, 1),
    }
    rounds = [[seconds(command, runs) for command, runs, _ in commands.values()] for _ in range(ROUNDS)]
    shortest, misses = [min(times) for times in zip(*rounds)], []
    print("| On libnccl.so.2 | Time | Faster than cuobjdump | Heap |\n|---|---|---|---|")
    for (name, (command, _, target)), taken in zip(commands.items(), shortest):
        speedup, heap = shortest[0] / taken, peak_heap_megabytes(command)
        print(f"| {name} | {taken * 1000:.1f} ms | {speedup:.1f}x | {heap:.0f} MB |")
        misses += [f"{name}: under {target}x"] if speedup < target else []
        misses += [f"{name}: over {MAX_HEAP} MB"] if target and heap > MAX_HEAP else []
    return verdict(misses)


if __name__ == "__main__":
    sys.exit(main())
