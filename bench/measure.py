"""What the benchmarks share."""

import re
import subprocess
import sys
import time
from pathlib import Path

POLICY = ["--cuda-compute-capabilities=8.0,9.0", "--cuda-ptx-architectures=9.0"]
KERNELS = Path(__file__).resolve().parents[1] / "cuda-samples/kernels"


def seconds(command: list[str], runs: int = 1) -> float:
    """Returns the shortest time of that many runs."""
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
    """Returns the highest anonymous memory seen while it runs, which leaves the mapped input out."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, int(found[1]) if found else 0)
    return peak / 1000


def verdict(misses: list[str]) -> int:
    print("\n" + ("\n".join("MISSED " + miss for miss in misses) or "Every target is met.") + "\n")
    return 1 if misses else 0
