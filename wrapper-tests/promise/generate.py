"""Seeded calls of nvcc on small sources, whose kernels are guarded as real ones are."""

import random
from dataclasses import dataclass

GUARDS = [
    *(f"__CUDA_ARCH__ >= {arch}" for arch in (800, 860, 890, 900, 1000)),
    *(f"__CUDA_ARCH__ < {arch}" for arch in (800, 800, 860, 900, 900, 1000)),
    *(f"__CUDA_ARCH__ == {arch}" for arch in (750, 800, 890, 900)),
    "__CUDA_ARCH__ >= 800 && __CUDA_ARCH__ < 900",
    "defined(__CUDA_ARCH_FEAT_SM90_ALL)",
    "defined(__CUDA_ARCH_FEAT_SM100_ALL)",
    "defined(__CUDA_ARCH_FAMILY_SPECIFIC__)",
    "!defined(__CUDA_ARCH_FEAT_SM90_ALL)",
]
OTHERWISE = ["", "__trap();", 'printf("not here\\n");', "assert(false);", 'printf("not here\\n"); __trap();']
TARGETS = ["75", "75", "80", "80", "86", "89", "90", "90a", "100", "100a", "100f", "120"]
DROPPED = ["52", "61", "70"]
GPUS = ["7.5", "8.0", "8.6", "8.9", "9.0", "10.0", "10.3", "12.0"]
MODES = ["replace"] * 8 + ["inherit"] * 2 + ["narrow", "merge", "keep", "try", "error", "force"]
NAMES = ["alpha", "beta", "gamma_"]
# The judge finds these constants in the SASS. Each stands for a piece of work, and those of one meaning for
# branches that do the same work in different ways. A default value, such as -1, stands for none.
MEANINGS = {
    "7a7a0101": "its optional part",
    "7a7a0201": "its computed value",
    "7a7a0202": "its computed value",
    "7a7a0301": "the narrow tile",
    "7a7a0302": "the wide tile",
}
PART, ONE_WAY, OTHER_WAY, NARROW_TILE, WIDE_TILE = (f"0x{digits}" for digits in MEANINGS)
THRESHOLDS = [800, 860, 890, 900, 1000]
WRITES = {
    "a store": "*result = 42;",
    "an atomic": "atomicAdd(result, 42);",
    "inline PTX": 'asm volatile("st.global.u32 [%0], 42;" :: "l"(result));',
    "wmma": "nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, int> tile;"
    " nvcuda::wmma::fill_fragment(tile, 42);"
    " nvcuda::wmma::store_matrix_sync(result, tile, 16, nvcuda::wmma::mem_row_major);",
    "a dropped instruction": "*result = __shfl_down(*result, 1);",
}
KERNEL = "{kind}__global__ void {name}(int *result)"
BODY = "\n#if {guard}\n{write}\n#else\n{otherwise}\n#endif\n"
ON_DEVICE = "#if defined(__CUDA_ARCH__) && !({guard})\n"
WHOLE = "#if !defined(__CUDA_ARCH__) || ({guard})\n" + KERNEL + " {{ {write} }}\n{launch}#endif\n"
# Where the guard stands: the text of the header, and of the source.
PLACES = {
    "none": ("", KERNEL + " {{ {write} }}\n{launch}"),
    "in the body": ("", KERNEL + " {{" + BODY + "}}\n{launch}"),
    "in a header": (KERNEL + " {{" + BODY + "}}\n", "{launch}"),
    "around the kernel": ("", WHOLE),
    "around the kernel, in a header": (WHOLE, ""),
    "behind a macro": (
        "#if !defined(__CUDA_ARCH__) || ({guard})\n#define HAS_{name} 1\n#endif\n",
        "#ifdef HAS_{name}\n" + KERNEL + " {{ {write} }}\n{launch}#endif\n",
    ),
    "in a device function": (
        "__device__ inline void {name}_step(int *result) {{" + BODY + "}}\n",
        KERNEL + " {{ {name}_step(result); }}\n{launch}",
    ),
    "in a template": (
        "template <bool Has> struct {name}_if {{ __device__ static void run(int *result) {{ {otherwise} }} }};\n"
        "template <> struct {name}_if<true> {{ __device__ static void run(int *result) {{ {write} }} }};\n"
        "#if {guard}\nconstexpr bool {name}_has = true;\n#else\nconstexpr bool {name}_has = false;\n#endif\n",
        KERNEL + " {{ {name}_if<{name}_has>::run(result); }}\n{launch}",
    ),
    "#error": (ON_DEVICE + "#error not for this GPU\n#endif\n", KERNEL + " {{ {write} }}\n{launch}"),
    "static_assert": ("", KERNEL + " {{\n" + ON_DEVICE + 'static_assert(0, "no");\n#endif\n{write} }}\n{launch}'),
    "around a part": ("", KERNEL + " {{ {write}\n#if {guard}\nresult[9] = " + PART + ";\n#endif\n}}\n{launch}"),
}


def computing(body, before=""):
    """A kernel that computes its value in `body`, and stores it outside any guard."""
    return before, KERNEL + " {{ int x = -1;\n" + body + "\n*result = x; }}\n{launch}"


# Guards as real projects have them. `low` and `high` are two thresholds, and `exact` an architecture.
A, ONE, OTHER = "__CUDA_ARCH__", f"x = result[1] + {ONE_WAY};", f"x = result[2] ^ {OTHER_WAY};"
HELPER = "__device__ __forceinline__ void {name}_step(int &x, int *result) {{\n"
HELPER += f"#if {A} < {{high}}\n{ONE}\n#endif\n}}}}\n"
PLACES |= {
    "fast, else slow": computing(f"#if {A} >= {{low}}\n{ONE}\n#else\n{OTHER}\n#endif"),
    "slow, else fast": computing(f"#if {A} < {{low}}\n{ONE}\n#else\n{OTHER}\n#endif"),
    "two exact GPUs": computing(f"#if {A} == {{exact}}\n{ONE}\n#elif {A} == 860\n{OTHER}\n#endif"),
    "a range, else a default": computing(f"#if {A} >= {{low}} && {A} < {{high}}\n{ONE}\n#else\nx = -2;\n#endif"),
    "two ceilings": computing(f"#if {A} < {{low}}\n{ONE}\n#elif {A} < {{high}}\n{OTHER}\n#endif"),
    "a macro that is empty elsewhere": computing(
        "STEP_{name}(x)",
        f"#if {A} == {{exact}}\n#define STEP_{{name}}(x) {ONE}\n#else\n#define STEP_{{name}}(x)\n#endif\n",
    ),
    "a specialisation": computing(
        "{name}_step(x, result);",
        "template <class V> __device__ __forceinline__ void {name}_step(V &x, V *result) {{}}\n"
        f"#if {A} == {{exact}}\n"
        f"template <> __device__ __forceinline__ void {{name}}_step(int &x, int *result) {{{{ {ONE} }}}}\n#endif\n",
    ),
    "a plain if": computing(f"#ifdef {A}\nif ({A} == {{exact}}) {ONE}\n#endif"),
    "NV_IF_TARGET": computing(f"NV_IF_TARGET(NV_IS_EXACTLY_SM_80, ({ONE}))", "#include <nv/target>\n"),
    "a workaround for old GPUs": computing(
        ONE,
        f"#if defined({A}) && {A} < {{low}}\n__device__ inline int {{name}}_add(int *p) {{{{ return *p; }}}}\n#endif\n",
    ),
    "tuning": computing(
        f"#if {A} == {{exact}}\nconst int n = 1024;\n#else\nconst int n = 2048;\n#endif\nresult += n;\n{ONE}"
    ),
    "in a helper": computing("{name}_step(x, result);", HELPER),
    "in a helper that nothing calls": computing(ONE, HELPER),
}
# The host launches alpha on GPUs below `low`, and beta on the others.
PICKED_BY_HOST = (
    f"__global__ void alpha(int *result) {{{{\n#if {A} < {{low}}\n*result = {ONE_WAY};\n#endif\n}}}}\n"
    f"__global__ void beta(int *result) {{{{ int x = 0;\n#if {A} >= {{low}}\n{OTHER}\n#endif\n*result = x; }}}}\n"
    "void launch(int arch) {{ if (arch < {low}) alpha<<<1, 1>>>(0); else beta<<<1, 1>>>(0); }}\n"
)
# alpha and beta are in two files, and must agree on the tile.
SHARED_HEADER = f"#if {A} >= {{low}}\n#define TILE {WIDE_TILE}\n#else\n#define TILE {NARROW_TILE}\n#endif\n"
READER = "__global__ void alpha(int *result) {{\n#if {guard}\n*result = TILE;\n#endif\n}}\n"
WRITER = '#include "k.cuh"\n__global__ void beta(int *result) { *result = TILE; }\n'


@dataclass
class Case:
    header: str
    # The text of each file that is compiled, by its name without `.cu`.
    sources: dict
    # If the host picks its kernel by GPU: the `__CUDA_ARCH__` from which it launches beta in place of alpha.
    beta_from: int | None
    # Where the first kernel's guard stands, how it writes, and whether the request names a dropped target.
    kinds: list
    is_guarded: bool
    # Which toolkit builds it alone, and which under the shim: "new" or "old".
    toolkits: tuple
    flags: list
    policy: list
    mode: str
    gpus: list


def kernel(rng, name, place, write):
    kind = rng.choice(["", "", "static ", "template <class T> "])
    launch = f"void launch_{name}() {{ {name}{'<int>' * kind.startswith('template')}<<<1, 1>>>(0); }}\n"
    parts = {"guard": rng.choice(GUARDS), "otherwise": rng.choice(OTHERWISE), "write": WRITES[write]}
    parts["low"], parts["high"] = sorted(rng.sample(THRESHOLDS, 2))
    parts["exact"] = rng.choice([750, 800, 800, 890])
    return [text.format(name=name, kind=kind, launch=launch, **parts) for text in PLACES[place]]


def request(rng, targets):
    kind = rng.random()
    if kind < 0.1 and targets is TARGETS:
        return []
    if kind < 0.18 and targets is TARGETS:
        return ["-arch=native"]
    if kind < 0.65:
        return [f"-arch={rng.choice(['sm', 'sm', 'compute'])}_{rng.choice(targets)}"]
    codes = ["sm_{0}", "[sm_{0},compute_{0}]", "[sm_{0},compute_{0}]", "compute_{0}"]
    chosen = rng.sample(targets, rng.randint(1, 3))
    return [f"-gencode=arch=compute_{target},code={rng.choice(codes).format(target)}" for target in chosen]


def case(seed, has_old_toolkit):
    rng = random.Random(seed)
    is_dropped = rng.random() < 0.15 and has_old_toolkit
    toolkits = ("old", rng.choice(["old", "new"])) if is_dropped else ("new", "new")
    usual = ["a store", "a store", "an atomic", "inline PTX"]
    write = rng.choice(usual + ["a dropped instruction"] * 3 if is_dropped else [*usual, "wmma"])
    places = [rng.choice(list(PLACES)) if not index or rng.random() < 0.3 else "none" for index in range(3)]
    kernels = [kernel(rng, *parts) for parts in zip(NAMES, places, [write, "a store", "a store"])][: rng.randint(1, 3)]
    header, source = ("".join(texts) for texts in zip(*kernels))
    includes = "#include <cassert>\n#include <cstdio>\n" + "#include <mma.h>\n" * (write == "wmma")
    sources, beta_from, low, shape = {}, None, rng.choice(THRESHOLDS), rng.random()
    if shape < 0.1:
        header, source, beta_from, places = "", PICKED_BY_HOST.format(low=low), low, ["the host picks"]
    elif shape < 0.2:
        header, source = SHARED_HEADER.format(low=low), READER.format(guard=rng.choice(GUARDS))
        sources, places = {"other": WRITER}, ["a header of two files"]
    gpus = rng.sample(GPUS, rng.randint(1, 3))
    capabilities = ["9.0a" if gpu == "9.0" and rng.random() < 0.2 else gpu for gpu in gpus]
    mode = rng.choice(MODES)
    return Case(
        header=header,
        sources={"k": f'{includes}#include "k.cuh"\n{source}', **sources},
        beta_from=beta_from,
        kinds=[f"guard: {places[0]}", f"write: {write}", *["a request that CUDA 13 dropped"] * is_dropped],
        is_guarded=set(places[: len(kernels)]) != {"none"} or write == "a dropped instruction",
        toolkits=toolkits,
        flags=[rng.choice(["-c", "-dc", "-fatbin", "-fatbin"]), *request(rng, DROPPED if is_dropped else TARGETS)],
        policy=[
            "--cuda-compute-capabilities=" + ",".join(capabilities),
            "--cuda-ptx-architectures=" + rng.choice(["none", "highest"]),
            f"--on-conflict={mode}",
        ],
        mode=mode,
        gpus=[int(gpu.replace(".", "")) for gpu in gpus],
    )
