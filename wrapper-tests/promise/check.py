"""The promise: what the project's own build for a GPU does there, the shim's does too, or the compile stops.

The same holds for what plain nvcc's output does there with the build's flags. An outcome in capitals is a breach.
The judge is cuobjdump's disassembly, and ptxas in the place of the driver's compiler. Both come from PATH, like nvcc.
Usage: check.py NVCC_SHIM SEEDS [NVCC_12], where SEEDS is a number of cases or FIRST..END
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from generate import MEANINGS, NAMES, case

PROGRAM = str(Path(sys.argv[1]).resolve())
NVCC = {"new": "nvcc", "old": os.path.abspath(sys.argv[3]) if sys.argv[3:] else None}


def call(directory, *command):
    environment = {**os.environ, "XDG_DATA_HOME": str(directory.parent / "data")}
    if NVCC["old"] and re.search(r"-arch=sm_[5-7]\d\b", " ".join(command)) and command[0] == "cuobjdump":
        environment["PATH"] = os.path.dirname(NVCC["old"])
    return subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)


def runs_on(kind, target, gpu):
    number = int(target.rstrip("af"))
    if target.endswith("a"):
        return number == gpu
    return number <= gpu and (number // 10 == gpu // 10 or (kind == "ptx" and target.isdigit()))


def images(directory, *options):
    dump = call(directory, "cuobjdump", *options)
    assert dump.returncode == 0, dump.stderr
    parts = re.split(r"Fatbin (elf|ptx) code:", dump.stdout)
    return [(kind, re.search(r"arch = sm_(\w+)", text)[1], text) for kind, text in zip(parts[1::2], parts[2::2])]


def virtual_architecture(directory, file, picked):
    kind, target = picked
    if kind == "ptx":
        return int(target.rstrip("af"))
    dumped = images(directory, "-elf", f"-arch=sm_{target}", file)
    text = next(image[2] for image in dumped if image[:2] == picked)
    if note := re.search(r"Virtual SM: sm_(\d+)", text):
        return int(note[1])
    # The older format has it in the third byte of the ELF flags.
    return int(re.search(r"flags = (0x\w+)", text)[1], 16) >> 16 & 0xFF


def what_works(directory, file, gpu, with_lockstep):
    """Returns (kernel, what it does) for the image that the driver would pick, or None if the file has none."""
    usable = [image[:2] for image in images(directory, file) if runs_on(*image[:2], gpu)]
    if not usable:
        return None
    picked = kind, target = max(
        usable, key=lambda image: (image[0] == "elf", int(image[1].rstrip("af")), "a" in image[1], "f" in image[1])
    )
    dumped = images(directory, *(["-sass", f"-arch=sm_{target}"] if kind == "elf" else ["-ptx"]), file)
    text = next(image[2] for image in dumped if image[:2] == picked)
    is_in_lockstep = with_lockstep and virtual_architecture(directory, file, picked) < 70
    works = {("the warps", "lockstep")} if is_in_lockstep else set()
    if kind == "ptx":
        (directory / "jit.ptx").write_text(text[text.index(".version") :])
        arch = f"-arch=sm_{gpu}{target.lstrip('0123456789')}"
        compiled = call(directory, "ptxas", "-c", arch, "jit.ptx", "-o", "jit.cubin")
        assert compiled.returncode == 0, compiled.stderr
        text = call(directory, "cuobjdump", "-sass", "jit.cubin").stdout
    for function in text.split("Function : ")[1:]:
        name = re.search("|".join(NAMES), function.splitlines()[0])
        if name and re.search(r"\b(STG?|ATOMG?|REDG?)\.", function):
            meanings = [meaning for digits, meaning in MEANINGS.items() if digits in function]
            works |= {(name[0], meaning) for meaning in ["a write", *meanings]}
    return works


def behaviour(this, directory, build, gpu, built_for=None):
    """Returns what the program would do on the GPU, or None if one of its files has no image for it."""
    files = [what_works(directory, f"{name}.{build}.o", gpu, this.needs_lockstep) for name in this.sources]
    if None in files:
        return None
    works = set().union(*files)
    if this.beta_from:
        hosts_target = (built_for or this.built_for) if this.macro else gpu
        launched = "beta" if hosts_target * 10 >= this.beta_from else "alpha"
        return {("the kernel that is launched", meaning) for kernel, meaning in works if kernel == launched}
    # Either tile is right, as long as both files have the same.
    tiles = {(kernel, meaning) for kernel, meaning in works if meaning.endswith("tile")}
    agree = len(tiles) == 2 and len({meaning for _, meaning in tiles}) == 1
    return works - tiles | ({("both files", "one tile")} if agree else set())


def compile_all(this, directory, build, nvcc, flags, under=()):
    lines = [shlex.join([nvcc, *flags, f"{name}.cu", "-o", f"{name}.{build}.o"]) for name in this.sources]
    return call(directory, *under, "sh", "-c", " && ".join(lines))


def plain_flags(this):
    """On each GPU, plain nvcc takes `native` for that GPU."""
    if "-arch=native" not in this.flags:
        return this.flags
    return [this.flags[0], *(f"-gencode=arch=compute_{gpu},code=sm_{gpu}" for gpu in this.gpus)]


def expected_behaviour(this, directory, gpu):
    """Returns what the program must do on the GPU, or None if no build without the shim runs there."""
    plain = behaviour(this, directory, "plain", gpu)
    # The other modes ask for the build's targets, and a build that names `a` or `f` targets has made its own choice.
    has_its_own = this.mode not in ("replace", "try", "error") or re.search(r"_\d+[af]", " ".join(this.request))
    if has_its_own or compile_all(this, directory, "own", NVCC[this.toolkits[0]], this.own_flags(gpu)).returncode:
        return plain
    return (plain or set()) | behaviour(this, directory, "own", gpu, built_for=gpu)


def gpus_that_lost(this, directory, build, before):
    return [gpu for gpu, works in before.items() if works and works - (behaviour(this, directory, build, gpu) or set())]


def is_right_unaided(this, directory, before):
    """Returns true if the policy's own targets give a right program, with no repair and no stop."""
    under = [PROGRAM, "run", "-q", *this.policy, "--repair=off", "--"]
    ran = compile_all(this, directory, "unaided", NVCC[this.toolkits[1]], this.flags, under)
    return ran.returncode == 0 and not gpus_that_lost(this, directory, "unaided", before)


def failure(this, directory, before, told):
    if "and on-conflict is error;" in told or this.mode == "force":
        return "fails: error or force asks for it"
    if "nvcc-shim: error:" in told:
        can_be_judged = None not in before.values()
        return "stops, needlessly" if can_be_judged and is_right_unaided(this, directory, before) else "stops"
    if re.search(r"nvcc-shim: \S+ compiles for .*, but not for", told):
        return "fails, with nvcc's error and the reason why it was not repaired"
    return "fails: needs a target that the toolkit dropped" if this.toolkits == ("old", "new") else "FAILS UNEXPLAINED"


def loss(this, gpu, summary):
    if this.mode == "force" and (this.macro or this.needs_lockstep):
        return "lost: force overrides the protections"
    if not re.search(rf"((Empty kernels|Lost code).* on|nothing for) [\d.,]*\b{gpu // 10}\.{gpu % 10}", summary):
        return "SILENT LOSS"
    return "lost, and told: force and keep never stop" if this.mode in ("force", "keep") else "NOT REPAIRED"


def outcome_of(this, directory):
    (directory / "k.cuh").write_text(this.header)
    for name, text in this.sources.items():
        (directory / f"{name}.cu").write_text(text)
    alone, behind_shim = (NVCC[toolkit] for toolkit in this.toolkits)
    if compile_all(this, directory, "plain", alone, plain_flags(this)).returncode:
        return "nvcc alone refuses", ""
    before = {gpu: expected_behaviour(this, directory, gpu) for gpu in this.gpus}
    ran = compile_all(this, directory, "shimmed", behind_shim, this.flags, [PROGRAM, "run", *this.policy, "--"])
    if ran.returncode:
        return failure(this, directory, before, ran.stderr), ran.stderr
    summary = ran.stderr.partition("Take note:")[2]
    losses = [loss(this, gpu, summary) for gpu in gpus_that_lost(this, directory, "shimmed", before)]
    if losses:
        return min(losses), ran.stderr
    if not this.is_guarded and re.search("Empty kernels|Lost code|Repaired|Not checked", summary):
        return "FALSE ALARM", ran.stderr
    if "Repaired" not in summary:
        return "right", ran.stderr
    # On a GPU that plain nvcc did not serve, there is no behaviour to compare with.
    is_served = all(behaviour(this, directory, "plain", gpu) is not None for gpu in this.gpus)
    is_needless = is_served and is_right_unaided(this, directory, before)
    return "repaired, needlessly" if is_needless else "repaired", ran.stderr


def judge(root, seed):
    this, directory = case(seed, bool(NVCC["old"])), root / str(seed)
    directory.mkdir()
    outcome, told = outcome_of(this, directory)
    if outcome.isupper() or "needlessly" in outcome:
        text = this.header + "".join(this.sources.values())
        print(f"seed {seed}: {outcome}\n{this.flags} {this.policy} {this.toolkits}\n{text}{told}", flush=True)
    return outcome, this.kinds


if __name__ == "__main__":
    seeds = range(*map(int, sys.argv[2].split("..")))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda seed: judge(Path(scratch), seed), seeds))
    outcomes, by_kind = Counter(outcome for outcome, _ in results), defaultdict(Counter)
    for outcome, kinds in results:
        for kind in kinds:
            by_kind[kind][re.split("[,:]", outcome)[0]] += 1
    for outcome, count in outcomes.most_common():
        print(f"{count:4} {outcome}")
    for kind, counts in sorted(by_kind.items()):
        print(f"{kind}: " + ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    sys.exit(any(outcome.isupper() for outcome in outcomes) or not outcomes["repaired"])
