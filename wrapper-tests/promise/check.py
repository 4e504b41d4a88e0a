"""The promise itself: whenever a kernel works on a GPU of the policy without the shim and not with it, run says so.

The judge is cuobjdump's disassembly, and ptxas in the place of the driver's compiler. Both come from PATH, like nvcc.
Usage: check.py NVCC_SHIM NUMBER_OF_CASES
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from generate import case

PROGRAM = str(Path(sys.argv[1]).resolve())


def call(directory, *command):
    environment = {**os.environ, "XDG_DATA_HOME": str(directory.parent / "data")}
    return subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)


def runs_on(kind, target, gpu):
    number = int(target.rstrip("af"))
    if target.endswith("a"):
        return number == gpu
    return number <= gpu and (number // 10 == gpu // 10 or (kind == "ptx" and target.isdigit()))


def working_kernels(directory, file, gpu):
    """The kernels with a store in the image that the driver would pick; None if there is no image."""
    dump = call(directory, "cuobjdump", "-sass", "-ptx", file)
    assert dump.returncode == 0, dump.stderr
    parts = re.split(r"Fatbin (elf|ptx) code:", dump.stdout)
    images = [(kind, re.search(r"arch = sm_(\w+)", text)[1], text) for kind, text in zip(parts[1::2], parts[2::2])]
    usable = [image for image in images if runs_on(*image[:2], gpu)]
    if not usable:
        return None
    kind, target, text = max(
        usable, key=lambda image: (image[0] == "elf", int(image[1].rstrip("af")), "a" in image[1], "f" in image[1])
    )
    if kind == "ptx":
        (directory / "jit.ptx").write_text(text[text.index(".version") :])
        compiled = call(
            directory, "ptxas", "-c", f"-arch=sm_{gpu}{target.lstrip('0123456789')}", "jit.ptx", "-o", "jit.cubin"
        )
        assert compiled.returncode == 0, compiled.stderr
        text = call(directory, "cuobjdump", "-sass", "jit.cubin").stdout
    functions = text.split("Function : ")[1:]
    return {re.search("alpha|beta|gamma_", function)[0] for function in functions if re.search(r"\bSTG?\.", function)}


def judge(root, seed):
    this, directory = case(seed), root / str(seed)
    directory.mkdir()
    (directory / "k.cu").write_text(this.source)
    if call(directory, "nvcc", *this.flags, "k.cu", "-o", "plain.o").returncode:
        return "nvcc alone refuses"
    ran = call(directory, PROGRAM, "run", *this.policy, "--", "nvcc", *this.flags, "k.cu", "-o", "shimmed.o")
    if ran.returncode:
        return "fails aloud under the shim"
    summary, outcome = ran.stderr.partition("Take note:")[2], "nothing lost"
    if "Empty kernels" in summary:
        outcome = "nothing lost, and told of a kernel that is empty" if this.is_guarded else "FALSE ALARM"
    for gpu in this.gpus:
        before, after = (working_kernels(directory, file, gpu) for file in ("plain.o", "shimmed.o"))
        if (before or set()) - (after or set()):
            words = "nothing for" if after is None else "empty or missing on"
            is_told = re.search(rf"{words} [\d.,]*\b{gpu // 10}\.{gpu % 10}", summary)
            outcome = "lost, and told" if is_told and not outcome.isupper() else "SILENT LOSS"
    if outcome.isupper():
        print(f"seed {seed}: {outcome}\n{this.flags} {this.policy}\n{this.source}{ran.stderr}")
    return outcome


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = Counter(pool.map(lambda seed: judge(Path(scratch), seed), range(int(sys.argv[2]))))
    for outcome, count in outcomes.most_common():
        print(f"{count:4} {outcome}")
    sys.exit(any(outcome.isupper() for outcome in outcomes) or not outcomes["lost, and told"])
