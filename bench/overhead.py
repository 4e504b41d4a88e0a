"""Per-call overhead beside a static C execv, ccache and a shell wrapper, in front of a compiler that does nothing.

Usage: [ALSO=OTHER_BUILD_OF_IT] overhead.py NVCC_SHIM
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from measure import verdict

ROUNDS = 200
RUNS = {60: 8, 5000: 3}
TARGETS = {60: 1.25, 5000: 1.25}
MAX_SYSTEM_CALLS = 40
FLOOR = "C execv, static (the floor)"
DIRECT = "direct call"
POLICY = {"NVCC_SHIM_CUDA_COMPUTE_CAPABILITIES": "8.0,9.0", "NVCC_SHIM_CUDA_PTX_ARCHITECTURES": "9.0"}


@dataclass
class Wrapper:
    program: Path
    environment: dict[str, str]
    is_shim: bool = False
    # For each number of arguments, the shortest run of each round.
    nanoseconds: dict[int, list[int]] = field(default_factory=dict)


def command_lines() -> dict[int, list[str]]:
    compile_line = [f"-DFEATURE_{index}=1" for index in range(18)]
    compile_line += [f"-I/opt/project/module{index}/include" for index in range(16)]
    compile_line += ["-forward-unknown-to-host-compiler", "-O3", "-DNDEBUG", "-std=c++17", "--expt-relaxed-constexpr"]
    compile_line += ["-gencode", "arch=compute_75,code=sm_75", "-gencode", "arch=compute_86,code=[sm_86,compute_86]"]
    compile_line += ["-Xcompiler", "-fPIC", "-lineinfo", "--use_fast_math", "-isystem", "/opt/include", "-MD"]
    compile_line += ["-MT", "k.o", "-MF", "k.o.d", "-x", "cu", "-c", "src/k.cu", "-o", "k.o"]
    long_line = [f"-I/opt/project/third_party/part{index}/include" for index in range(4940)] + compile_line
    return {len(line): line for line in (compile_line, long_line)}


def build(root: Path, name: str, *flags: str) -> Path:
    program = root / name
    program.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["gcc", "-O2", *flags, Path(__file__).with_name("programs.c"), "-o", program], check=True)
    return program


def set_up(root: Path, shims: list[Path]) -> dict[str, Wrapper]:
    compiler = build(root, "cuda/bin/nvcc", "-DCOMPILER")
    compiler.with_name("nvcc.profile").touch()

    def wrapper(directory: str, variables: dict[str, str], is_shim: bool = False) -> Wrapper:
        (root / directory).mkdir(exist_ok=True)
        path = f"{root / directory}:{compiler.parent}:/usr/bin:/bin"
        usual = {f"VARIABLE_{index}": "value" for index in range(15)}
        return Wrapper(root / directory / "nvcc", {"PATH": path, "HOME": str(root), **usual, **variables}, is_shim)

    wrappers = {DIRECT: wrapper("cuda/bin", {}), FLOOR: wrapper("floor", {})}
    build(root, "floor/nvcc", "-static", f'-DFLOOR="{compiler}"')

    rules = (f'[[rule]]\nfiles = ["**/module{index}/*.cu"]\non-conflict = "keep"\n' for index in range(10))
    (root / "policy.toml").write_text("".join(rules))
    for index, shim in enumerate(shims):
        label = " (other build)" if index else ""
        wrappers["bare shim" + label] = wrapper(f"bare{index}", POLICY, is_shim=not index)
        shutil.copy(shim, root / f"bare{index}/nvcc")
        # The call asks for 7.5 and 8.6. Under another policy a shim that repairs would wait; see builds.py.
        for name, directory, settings in [
            (
                "installed shim, ten rules",
                f"sealed{index}",
                ["--cuda-compute-capabilities=8.0,9.0+PTX", "--repair=off"],
            ),
            ("the same with repair", f"repairing{index}", ["--cuda-compute-capabilities=7.5,8.6+PTX"]),
        ]:
            install = [str(shim), "install", f"--nvcc={compiler}", f"--config={root}/policy.toml", *settings]
            subprocess.run([*install, str(root / directory)], env={}, check=True, stdout=subprocess.DEVNULL)
            wrappers[name + label] = wrapper(f"{directory}/bin", {}, is_shim=not index)

    ccache = shutil.which("ccache")
    if ccache:
        wrappers["ccache, disabled"] = wrapper("ccache", {"CCACHE_DISABLE": "1"})
        (root / "ccache/nvcc").symlink_to(ccache)
    else:
        print("ccache is not on PATH, so it is left out; make test-all installs it.", file=sys.stderr)
    wrappers["shell wrapper"] = script = wrapper("shell", {})
    script.program.write_text(f'#!/bin/sh\nexec "{compiler}" -gencode arch=compute_80,code=sm_80 "$@"\n')
    script.program.chmod(0o755)
    return wrappers


def system_calls(strace: str, wrapper: Wrapper, line: list[str]) -> int:
    command = [strace, "-f", "-qq", "-e", "signal=none", str(wrapper.program), *line]
    return subprocess.run(command, env=wrapper.environment, check=True, capture_output=True).stderr.count(b"\n")


def time_rounds(timer: Path, wrappers: list[Wrapper], line: list[str]) -> None:
    """Times every wrapper once in each round, in an order that changes."""
    rng = random.Random(0)
    for _ in range(ROUNDS):
        rng.shuffle(wrappers)
        for wrapper in wrappers:
            command = [str(timer), str(RUNS[len(line)]), str(wrapper.program), *line]
            # The environment's size shifts the arguments in memory, and with them the cost of copying them.
            padded = {**wrapper.environment, "PADDING": "x" * rng.randrange(4096)}
            taken = int(subprocess.check_output(command, env=padded, cwd=timer.parent))
            wrapper.nanoseconds.setdefault(len(line), []).append(taken)


def ratio(wrapper: Wrapper, floor: Wrapper, count: int) -> float:
    """Returns the median of the rounds' ratios.

    A shared machine's speed drifts, so only neighbours are compared. To compare the shortest runs of all would let one
    lucky run of the floor decide every row.
    """
    return median(own / least for own, least in zip(wrapper.nanoseconds[count], floor.nanoseconds[count]))


def main() -> int:
    lines, strace, misses = command_lines(), shutil.which("strace"), []
    with tempfile.TemporaryDirectory() as scratch:
        timer = build(Path(scratch), "timer")
        wrappers = set_up(Path(scratch), [Path(path).resolve() for path in (sys.argv[1], os.getenv("ALSO")) if path])
        for line in lines.values():
            time_rounds(timer, list(wrappers.values()), line)
        calls = {name: system_calls(strace, wrapper, lines[60]) for name, wrapper in wrappers.items() if strace}

    print("| Wrapper | 60 arguments | 5,000 arguments | Own system calls |\n|---|---|---|---|")
    for name, wrapper in wrappers.items():
        ratios = {count: ratio(wrapper, wrappers[FLOOR], count) for count in lines}
        own = calls[name] - calls[DIRECT] if calls else None
        cells = [f"{median(wrapper.nanoseconds[count]) / 1e6:.2f} ms, {ratios[count]:.2f}x" for count in lines]
        print("|", " | ".join([name, *cells, "needs strace" if own is None else str(own)]), "|")
        if wrapper.is_shim:
            misses += [
                f"{name}: over {TARGETS[count]}x at {count}" for count in lines if ratios[count] > TARGETS[count]
            ]
            misses += [f"{name}: over {MAX_SYSTEM_CALLS} system calls"] if own and own > MAX_SYSTEM_CALLS else []
    return verdict(misses)


if __name__ == "__main__":
    sys.exit(main())
