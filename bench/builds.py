"""What waiting for nvcc and reading its files add to real calls, and what interception adds to any process.

Usage: builds.py NVCC_SHIM TOOLS_DIRECTORY
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import KERNELS, POLICY, seconds, verdict

OBJECTS = 1000
MAX_UNDER_LIBRARY = 1.05
POLICYS_GPUS = ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=sm_90"]
PROGRAMS = Path(__file__).resolve().with_name("programs.c")


def shortest(commands: list[list[str]], rounds: int, runs: int = 1) -> list[float]:
    """The shortest time of each command, over rounds in shuffled order."""
    order = list(range(len(commands))) * rounds
    random.Random(0).shuffle(order)
    times = [(index, seconds(commands[index], runs)) for index in order]
    return [min(taken for index, taken in times if index == wanted) for wanted in range(len(commands))]


def install(program: str, directory: str, *settings: str) -> str:
    subprocess.run([program, "install", *POLICY, *settings, directory], check=True, stdout=subprocess.DEVNULL)
    return f"{directory}/bin/nvcc"


def own_share(program: str, nvcc: Path, arguments: list[str], output: str) -> tuple[float, float]:
    """The real call's time, and what the shim adds to it.

    The noise of a real call is larger than what is looked for. So the shim is timed before a compiler that does
    nothing, with the real inputs and output in place.
    """
    plain = install(program, "plain", f"--nvcc={nvcc}")
    real = seconds([plain, *arguments, "-o", output], 3)
    Path("idle").mkdir(exist_ok=True)
    subprocess.run(["gcc", "-O2", "-DCOMPILER", PROGRAMS, "-o", "idle/nvcc"], check=True)
    Path("idle/nvcc.profile").touch()
    waiting = install(program, "waiting", "--nvcc=idle/nvcc", "--journal=journal")
    direct, shimmed = shortest([[name, *arguments, "-o", output] for name in ("idle/nvcc", waiting)], 10, 3)
    return real, shimmed - direct


def link_inputs(nvcc: Path) -> list[str]:
    """Copies of one object with device code, each with a module name of its own, as nvlink demands."""
    Path("part.cu").write_text("static __global__ void k(int *p) { *p = 1; }\nvoid part_0000() { k<<<1, 1>>>(0); }")
    subprocess.run([nvcc, "-dc", "-Xcompiler=-fPIC", *POLICYS_GPUS, "-Xfatbin=--compress=false", "part.cu"], check=True)
    original, names = Path("part.o").read_bytes(), [f"part{index}.o" for index in range(OBJECTS)]
    for index, name in enumerate(names):
        Path(name).write_bytes(
            original.replace(b"part_0000", b"part_%04d" % index).replace(b"part_cu", b"p%04d_u" % index)
        )
    return names


def under_library(program: str) -> float:
    """How much longer `bash -c true` takes with the library preloaded."""
    install(program, "intercepting", "--nvcc=any")
    libraries = ["", str(Path("intercepting/share/nvcc-shim/intercept.so").resolve())]
    times: dict[str, list[int]] = {library: [] for library in libraries}
    for library in libraries * 200:
        environment = {"PATH": "/usr/bin:/bin", "LD_PRELOAD": library}
        times[library].append(
            int(subprocess.check_output(["./timer", "10", "/bin/bash", "-c", "true"], env=environment))
        )
    # The machine's speed drifts by more than what is looked for, so each run is compared with its neighbour.
    bare_times, loaded_times = times.values()
    return statistics.median(loaded / bare for bare, loaded in zip(bare_times, loaded_times))


def added_to_host_compile(program: str, nvcc: Path) -> float:
    """Returns the seconds that run adds to g++, whose compiler proper the shim waits for."""
    Path("host.cpp").write_text("int one() { return 1; }\n")
    plain = ["./timer", "10", "/usr/bin/g++", "-c", "host.cpp"]
    under_run = [program, "run", *POLICY, f"--nvcc={nvcc}", "--", *plain]
    differences = []
    for _ in range(30):
        before, after = (int(subprocess.check_output(each, stderr=subprocess.DEVNULL)) for each in (plain, under_run))
        differences.append((after - before) / 1e9)
    return statistics.median(differences)


def main() -> int:
    program, nvcc = str(Path(sys.argv[1]).resolve()), Path(sys.argv[2], "cuda-13/bin/nvcc").resolve()
    one_line, misses = ["-c", str(KERNELS / "plain.cu")], []
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["XDG_DATA_HOME"] = scratch
        print("| Under a journal | The call | The shim's part | Share |\n|---|---|---|---|")
        for name, arguments, output, most in [
            ("compiling a one-line kernel", [*one_line, *POLICYS_GPUS], "plain.o", 0.01),
            # The idle compiler leaves the real one's list of headers in place, and the check scans those.
            ("the same, checked for lost code", [*one_line, "-arch=sm_75", "-MD"], "plain.o", 0.03),
            (f"linking {OBJECTS:,} relocatable objects", ["-shared", *link_inputs(nvcc)], "all.so", 0.02),
        ]:
            real, own = own_share(program, nvcc, arguments, output)
            print(f"| {name} | {real * 1000:.0f} ms | {own * 1000:.1f} ms | {own / real:.2%} |")
            misses += [f"{name}: over {most:.0%}"] if own / real > most else []
        subprocess.run(["gcc", "-O2", PROGRAMS, "-o", "timer"], check=True)
        ratio, added = under_library(program), added_to_host_compile(program, nvcc)
    print(f"\nbash -c true under the library: {ratio:.3f}x")
    print(f"g++ on a one-line file under run: {added * 1000:.1f} ms more")
    return verdict(misses + ([f"the library: over {MAX_UNDER_LIBRARY}x"] if ratio > MAX_UNDER_LIBRARY else []))


if __name__ == "__main__":
    sys.exit(main())
