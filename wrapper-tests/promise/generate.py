"""Seeded calls of nvcc on small sources, whose kernels are guarded as real ones are."""

import random
from dataclasses import dataclass, field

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
    "NV_DISPATCH_TARGET": computing(
        f"NV_DISPATCH_TARGET(NV_IS_EXACTLY_SM_75, ({ONE}), NV_IS_EXACTLY_SM_80, ({OTHER}))", "#include <nv/target>\n"
    ),
    "a pasted name": computing(f"#if PASTE(__CUDA_, ARCH__) < {{high}}\n{ONE}\n#endif", "#define PASTE(a, b) a##b\n"),
    "after #line": computing(f'#line 1 "<generated>"\n#if {A} < {{high}}\n{ONE}\n#endif'),
    "around #line": computing(f'#if {A} < {{high}}\n#line 1 ""\n{ONE}\n#endif'),
    "after a comment that ends in CR": computing(f"// old\r#if {A} < {{high}}\r{ONE}\r#endif"),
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
# They agree on it through a function, which alpha calls beside its guarded part.
SHARED_FUNCTION = (
    f"__device__ inline int tile(int *result) {{{{\n#if {A} >= {{low}}\nreturn result[1] ^ {WIDE_TILE};\n"
    f"#else\nreturn result[2] + {NARROW_TILE};\n#endif\n}}}}\n#define TILE tile(result)\n"
)
PARTLY_GUARDED_READER = (
    "__global__ void alpha(int *result) {{\n*result = TILE;\n#if {guard}\nresult[9] = " + PART + ";\n#endif\n}}\n"
)
# beta stands for host code, which follows the build's macro and not the GPU.
FOLLOWS_A_MACRO = (
    "__global__ void alpha(int *result) {{ *result = TILE; }}\n"
    f"__global__ void beta(int *result) {{{{ *result = BUILT_FOR >= {{low}} ? {WIDE_TILE} : {NARROW_TILE}; }}}}\n"
)
LOCKSTEP_SUMS = [
    "__shared__ volatile int partial[48]; partial[threadIdx.x] = *result; result[3] = partial[threadIdx.x + 1];",
    "result[3] = __shfl_down_sync(__activemask(), *result, 1);",
]


@dataclass
class Case:
    header: str
    # The text of the file k.cu, and of any other by its name without `.cu`.
    source: str
    other_sources: dict = field(default_factory=dict)
    # Where the first kernel's guard stands, how it writes, and whether the request names a dropped target.
    kinds: list = field(default_factory=list)
    is_guarded: bool = True
    # If the host picks its kernel: the `__CUDA_ARCH__` from which it launches beta in place of alpha.
    beta_from: int | None = None
    # The host follows a macro, which the project's own build sets from its target: this, as a format.
    macro: str | None = None
    needs_lockstep: bool = False
    # Which toolkit builds it alone, and which under the shim: "new" or "old".
    toolkits: tuple = ("new", "new")
    request: list = field(default_factory=list)
    phase: str = "-fatbin"
    policy: list = field(default_factory=list)
    mode: str = "replace"
    gpus: list = field(default_factory=list)
    # The target that the build was set up for, if it has a macro.
    built_for: int | None = None

    @property
    def sources(self):
        return {"k": f'#include <cassert>\n#include <cstdio>\n#include "k.cuh"\n{self.source}', **self.other_sources}

    def macro_for(self, target):
        if self.macro is None:
            return []
        return [self.macro.format(arch=target * 10, is_new=int(target * 10 >= (self.beta_from or 0)))]

    @property
    def flags(self):
        return [self.phase, *self.request, *self.macro_for(self.built_for)]

    def own_flags(self, gpu):
        """Returns the flags of the project's own build for a GPU. Lockstep code asks for that as NVIDIA advises."""
        target = "90a" if gpu == 90 and "9.0a" in self.policy[0] else gpu
        arch, code = (60, gpu) if self.needs_lockstep else (target, target)
        return [self.phase, f"-gencode=arch=compute_{arch},code=sm_{code}", *self.macro_for(gpu)]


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


def guarded_kernels(rng, has_old_toolkit):
    is_dropped = rng.random() < 0.15 and has_old_toolkit
    usual = ["a store", "a store", "an atomic", "inline PTX"]
    write = rng.choice(usual + ["a dropped instruction"] * 3 if is_dropped else [*usual, "wmma"])
    places = [rng.choice(list(PLACES)) if not index or rng.random() < 0.3 else "none" for index in range(3)]
    kernels = [kernel(rng, *parts) for parts in zip(NAMES, places, [write, "a store", "a store"])][: rng.randint(1, 3)]
    header, source = ("".join(texts) for texts in zip(*kernels))
    return Case(
        "#include <mma.h>\n" * (write == "wmma") + header,
        source,
        kinds=[f"guard: {places[0]}", f"write: {write}", *["a request that CUDA 13 dropped"] * is_dropped],
        is_guarded=set(places[: len(kernels)]) != {"none"} or write == "a dropped instruction",
        toolkits=("old", rng.choice(["old", "new"])) if is_dropped else ("new", "new"),
        request=request(rng, DROPPED if is_dropped else TARGETS),
    )


def one_target(rng):
    """Returns the fields of a build that is set up for one GPU."""
    target = rng.choice([75, 75, 80, 80, 86, 90])
    flag = rng.choice([f"-arch=sm_{target}", f"-arch=sm_{target}", f"-gencode=arch=compute_{target},code=sm_{target}"])
    return {"request": [flag], "built_for": target}


def hand_over(rng, _):
    low = rng.choice(THRESHOLDS)
    source = PICKED_BY_HOST.format(low=low)
    if rng.random() < 0.5:
        return Case("", source, kinds=["the host picks by GPU"], beta_from=low, request=request(rng, TARGETS))
    macro = rng.choice(["-DBUILT_FOR={arch}", "-DUSE_BETA={is_new}"])
    return Case("", source, kinds=["the host picks by a macro"], beta_from=low, macro=macro, **one_target(rng))


def two_files(rng, _):
    kind, header, reader = rng.choice(
        [("a macro", SHARED_HEADER, READER), ("a function", SHARED_FUNCTION, PARTLY_GUARDED_READER)]
    )
    header, reader = header.format(low=rng.choice(THRESHOLDS)), reader.format(guard=rng.choice(GUARDS))
    return Case(header, reader, {"other": WRITER}, [f"two files share {kind}"], request=request(rng, TARGETS))


def target_in_a_macro(rng, _):
    low = rng.choice(THRESHOLDS)
    header, source = SHARED_HEADER.format(low=low), FOLLOWS_A_MACRO.format(low=low)
    return Case(header, source, kinds=["a target in a macro"], macro="-DBUILT_FOR={arch}", **one_target(rng))


def lockstep(rng, has_old_toolkit):
    if not has_old_toolkit:
        return guarded_kernels(rng, has_old_toolkit)
    header, source = kernel(rng, "alpha", rng.choice(["none", "none", "fast, else slow", "in a helper"]), "a store")
    source += f"__global__ void beta(int *result) {{ {rng.choice(LOCKSTEP_SUMS)} }}\n"
    flags = rng.choice([[], ["-arch=sm_61"], *([f"-gencode=arch=compute_60,code=sm_{code}"] for code in (60, 70, 90))])
    # With no target, CUDA 13 itself builds for 7.5.
    toolkits = ("old", rng.choice(["old", "old", "new"]) if flags else "old")
    return Case(header, source, kinds=["lockstep"], needs_lockstep=True, toolkits=toolkits, request=flags)


def case(seed, has_old_toolkit):
    rng = random.Random(seed)
    (shape,) = rng.choices([guarded_kernels, hand_over, two_files, target_in_a_macro, lockstep], [64, 10, 12, 6, 8])
    this = shape(rng, has_old_toolkit)
    gpus = rng.sample(GPUS, rng.randint(1, 3))
    capabilities = ["9.0a" if gpu == "9.0" and rng.random() < 0.2 else gpu for gpu in gpus]
    this.gpus = [int(gpu.replace(".", "")) for gpu in gpus]
    this.mode = rng.choice(MODES)
    this.phase = rng.choice(["-c", "-dc", "-fatbin", "-fatbin"])
    this.policy = [
        "--cuda-compute-capabilities=" + ",".join(capabilities),
        "--cuda-ptx-architectures=" + rng.choice(["none", "highest"]),
        f"--on-conflict={this.mode}",
    ]
    return this
