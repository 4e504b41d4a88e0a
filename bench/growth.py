"""What ten times the input costs.

Usage: growth.py NVCC_SHIM TOOLS_DIRECTORY
"""

import json
import math
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from measure import KERNELS, POLICY, seconds, verdict

PAIRS = 9


class Inputs:
    """Each method writes an input of some size, and returns the command that reads it."""

    def __init__(self, program: str, nvcc: Path, root: Path) -> None:
        self.program, self.nvcc, self.root = program, nvcc, root
        self.sample = root / "plain.o"
        subprocess.run([nvcc, "-c", "-arch=sm_80", KERNELS / "plain.cu", "-o", self.sample], check=True)

    def journal(self, count: int, built: list[str]) -> Path:
        path = self.root / f"{count}.jsonl"
        with path.open("w") as file:
            for index in range(count):
                stem = f"module{index // 100}/kernel{index}"
                call = {"schema": 1, "phase": "compile", "sources": [f"/src/{stem}.cu"], "output": f"/build/{stem}.o"}
                file.write(json.dumps({**call, "built": built, "exception": "a reason"}, separators=(",", ":")) + "\n")
        return path

    def rules(self, count: int) -> list[str]:
        path = self.root / f"{count}.toml"
        path.write_text("".join(f'[[rule]]\nfiles = ["k{n}.cu"]\non-conflict = "keep"\n' for n in range(count)))
        return [self.program, "explain", f"--nvcc={self.nvcc}", f"--config={path}", *POLICY, "--", "-c", "k.cu"]

    def exceptions(self, count: int) -> list[str]:
        return [self.program, "report", str(self.journal(count, ["sm_90a"]))]

    def objects(self, count: int) -> list[str]:
        for index in range(count):
            directory = self.root / str(count) / str(index // 100)
            directory.mkdir(parents=True, exist_ok=True)
            shutil.copy(self.sample, directory / f"{index}.o")
        return [self.program, "verify", *POLICY, str(self.root / str(count))]

    def excused_units(self, count: int) -> list[str]:
        """One file of many units, and as many records without digests, which are the slower kind to match."""
        path = self.root / f"{count}.fatbin"
        subprocess.run([self.nvcc, "-fatbin", "-arch=sm_80", KERNELS / "plain.cu", "-o", path], check=True)
        path.write_bytes(path.read_bytes() * count)
        return [self.program, "verify", *POLICY, f"--journal={self.journal(count, ['sm_80', 'compute_80'])}", str(path)]


def most_growth(size: int) -> float:
    """Returns what ten times the input costs at n log n, as each of these commands sorts what it reads.

    Linear work costs exactly ten times as much, so a limit of ten would fail it in every other run.
    """
    return 10 * math.log(10 * size) / math.log(size)


def main() -> int:
    misses = []
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs(sys.argv[1], Path(sys.argv[2], "cuda-13/bin/nvcc").resolve(), Path(scratch))
        cases: list[tuple[str, Callable[[int], list[str]], int]] = [
            ("explain, rules", inputs.rules, 1000),
            ("report, exceptions", inputs.exceptions, 10000),
            ("verify --journal, units and exceptions", inputs.excused_units, 2000),
            ("verify, objects", inputs.objects, 1000),
        ]
        print("| Command and input | Size | Time | Ten times the size | Ratio | Limit |\n|---|---|---|---|---|---|")
        for name, command, size in cases:
            small, large, limit = command(size), command(10 * size), most_growth(size)
            # The machine's speed drifts, so each large run is compared with the small runs just before it.
            pairs = [(median(seconds(small) for _ in range(5)), seconds(large)) for _ in range(PAIRS)]
            ratio = median(slow / fast for fast, slow in pairs)
            times = " | ".join(f"{median(column) * 1000:.0f} ms" for column in zip(*pairs))
            print(f"| {name} | {size:,} | {times} | {ratio:.1f}x | {limit:.1f}x |")
            if ratio > limit:
                misses.append(f"{name}: over {limit:.1f}x")
    return verdict(misses)


if __name__ == "__main__":
    sys.exit(main())
