"""Seeded calls of nvcc on small sources, whose kernels are guarded as real ones are."""

import random
from dataclasses import dataclass

GUARDS = [
    *(f"__CUDA_ARCH__ >= {arch}" for arch in (800, 860, 890, 900, 1000)),
    *(f"__CUDA_ARCH__ < {arch}" for arch in (800, 860, 900, 1000)),
    *(f"__CUDA_ARCH__ == {arch}" for arch in (750, 800, 890, 900)),
    "__CUDA_ARCH__ >= 800 && __CUDA_ARCH__ < 900",
    "defined(__CUDA_ARCH_FEAT_SM90_ALL)",
    "defined(__CUDA_ARCH_FEAT_SM100_ALL)",
    "defined(__CUDA_ARCH_FAMILY_SPECIFIC__)",
    "!defined(__CUDA_ARCH_FEAT_SM90_ALL)",
]
OTHERWISE = ["", "__trap();", 'printf("not here\\n");', "assert(false);", 'printf("not here\\n"); __trap();']
TARGETS = ["75", "80", "86", "89", "90", "90a", "100", "100a", "100f", "120"]
GPUS = ["7.5", "8.0", "8.6", "8.9", "9.0", "10.0", "10.3", "12.0"]
MODES = ["replace"] * 4 + ["narrow", "merge", "keep", "try", "error", "force"]


@dataclass
class Case:
    source: str
    is_guarded: bool
    flags: list
    policy: list
    gpus: list


def kernel(rng, name, guard):
    head = rng.choice(["", "", "static ", "template <class T> "]) + f"__global__ void {name}(int *result)"
    launch = f"void launch_{name}() {{ {name}{'<int>' * head.startswith('template')}<<<1, 1>>>(0); }}\n"
    if not guard:
        return f"{head} {{ *result = 42; }}\n{launch}"
    if rng.random() < 0.25:
        return f"#if !defined(__CUDA_ARCH__) || ({guard})\n{head} {{ *result = 42; }}\n{launch}#endif\n"
    return f"{head} {{\n#if {guard}\n*result = 42;\n#else\n{rng.choice(OTHERWISE)}\n#endif\n}}\n{launch}"


def request(rng):
    kind = rng.random()
    if kind < 0.1:
        return []
    if kind < 0.5:
        return [f"-arch={rng.choice(['sm', 'sm', 'compute'])}_{rng.choice(TARGETS)}"]
    targets = rng.sample(TARGETS, rng.randint(1, 3))
    codes = ["sm_{0}", "sm_{0}", "[sm_{0},compute_{0}]", "compute_{0}"]
    return [f"-gencode=arch=compute_{target},code={rng.choice(codes).format(target)}" for target in targets]


def case(seed):
    rng = random.Random(seed)
    guards = [rng.choice(GUARDS) if seed % 6 and (not index or rng.random() < 0.4) else None for index in range(3)]
    kernels = [kernel(rng, name, guard) for name, guard in zip(["alpha", "beta", "gamma_"], guards)]
    source = "#include <cassert>\n#include <cstdio>\n" + "".join(kernels[: rng.randint(1, 3)])
    gpus = rng.sample(GPUS, rng.randint(1, 3))
    capabilities = ["9.0a" if gpu == "9.0" and rng.random() < 0.2 else gpu for gpu in gpus]
    policy = [
        "--cuda-compute-capabilities=" + ",".join(capabilities),
        "--cuda-ptx-architectures=" + rng.choice(["none", "highest"]),
        "--on-conflict=" + rng.choice(MODES),
    ]
    flags = [rng.choice(["-c", "-c", "-dc"]), *request(rng)]
    return Case(source, any(guards), flags, policy, [int(gpu.replace(".", "")) for gpu in gpus])
