//! A file that a new target would cost code is right, or its compile stops.

use crate::support::Sandbox;

/// Runs nvcc under `run --strict` for one GPU.
fn compile(sandbox: &Sandbox, gpu: &str, line: &str) -> crate::support::Run {
    sandbox.tool(&format!("run --strict --cuda-compute-capabilities={gpu} -- nvcc {line}"))
}

/// Writes a source in which `A` stands for `__CUDA_ARCH__`, and `|` for a line's end.
fn write(sandbox: &Sandbox, file: &str, text: &str) {
    sandbox.write(file, text.replace("A ", "__CUDA_ARCH__ ").replace(" | ", "\n") + "\n");
}

/// A kernel that computes `x` in `body`, and stores it outside any guard.
fn kernel(before: &str, body: &str) -> String {
    format!("{before} | __global__ void k(int *p) {{ | int x = 0; | {body} | *p = x; | }}")
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn a_gpu_keeps_its_own_architecture_unless_lines_in_use_are_lost_on_each_toolkit() {
    const EXACTLY: &str = "#if A == 800 | x = p[1]; | #elif A == 860 | x = p[2]; | #endif";
    const ATOMIC_ADD: &str =
        "#if defined(__CUDA_ARCH__) && A < 800 | __device__ int add(int *p) { return *p; } | #endif";
    const MACRO: &str = "#if A == 800 | #define STEP(x) x += p[1] | #else | #define STEP(x) | #endif";
    const TEMPLATE: &str = "template <class T> __device__ T f(T *p) { return 0; } | #if A == 800 | \
        template <> __device__ int f(int *p) { return p[1]; } | #endif";
    const HELPER: &str =
        "__device__ inline int f(int *p) { | #if A < 900 | p[0] += p[1]; | #endif | return *p + 1; | }";
    let rows = [
        ("", "#if A >= 800 | x = __ldg(p + 1); | #else | x = p[1]; | #endif", "75", "9.0", "90"),
        ("", "#if A < 800 | x = p[1]; | #else | x = __ldg(p + 1); | #endif", "75", "9.0", "90"),
        ("", "#if A < 900 | x = p[1] + p[2]; | #endif", "80", "9.0", "80"),
        ("", EXACTLY, "80", "9.0", "80"),
        ("", EXACTLY, "80", "8.6", "86"),
        ("", "#if A >= 800 && A < 890 | x = p[1]; | #else | x = -1; | #endif", "86", "9.0", "86"),
        ("", "#if A < 800 | x = p[1]; | #elif A < 900 | x = p[2]; | #endif", "75", "9.0", "75"),
        (MACRO, "STEP(x);", "80", "9.0", "80"),
        (TEMPLATE, "x = f(p);", "80", "9.0", "80"),
        ("", "#ifdef __CUDA_ARCH__ | if (A == 800) x = p[1]; | #endif", "80", "9.0", "80"),
        ("#include <nv/target>", "NV_IF_TARGET(NV_IS_EXACTLY_SM_80, (x = p[1];))", "80", "9.0", "80"),
        (ATOMIC_ADD, "x = p[1];", "75", "9.0", "90"),
        ("", "#if A == 750 | const int n = 1024; | #else | const int n = 2048; | #endif | x = n;", "75", "9.0", "90"),
        (HELPER, "x = p[1];", "80", "9.0", "90"),
        (HELPER, "x = f(p);", "80", "9.0", "80"),
    ];
    for sandbox in Sandbox::each() {
        for (before, body, builds, gpu, expected) in rows {
            write(&sandbox, "k.cu", &kernel(before, body));
            let ran = compile(&sandbox, gpu, &format!("-fatbin k.cu -arch=sm_{builds}")).ok();
            assert_eq!(sandbox.sources_of("k.fatbin", gpu), format!("compute_{expected}"), "{before} {body}\n{ran}");
            assert_eq!(ran.stderr.contains("lost the code at k.cu:"), expected == builds, "{ran}");
        }
    }
}

#[test]
fn no_spelling_hides_a_guard() {
    const GUARDED: &str = "#if A < 900 | x = p[1]; | #endif";
    const DISPATCH: &str =
        "NV_DISPATCH_TARGET(NV_IS_EXACTLY_SM_75, (x = p[1];), NV_IS_EXACTLY_SM_80, (x = p[2];)) | p[3] = 1;";
    let sandbox = Sandbox::new();
    for (before, body, line_end) in [
        ("#include <nv/target>", DISPATCH, "\n"),
        ("#define CAT(a, b) a##b", "#if CAT(__CUDA_, ARCH__) < 900 | x = p[1]; | #endif", "\n"),
        ("#line 1 \"<generated>\"", GUARDED, "\n"),
        ("#line 1 \"\"", GUARDED, "\n"),
        ("", "#if A < 900 | #line 700 | x = p[1]; | #endif", "\n"),
        ("// a comment", GUARDED, "\r"),
    ] {
        write(&sandbox, "k.cu", &kernel(before, body));
        sandbox.write("k.cu", sandbox.read("k.cu").replace('\n', line_end));
        compile(&sandbox, "9.0", "-fatbin k.cu -arch=sm_75").warns(&["was repaired", "lost the code at k.cu:"]);
        assert_eq!(sandbox.sources_of("k.fatbin", "9.0"), "compute_75", "{before} {body}");
    }
}

#[test]
fn a_target_in_a_macro_keeps_the_builds_architecture_or_stops() {
    let sandbox = Sandbox::new();
    write(&sandbox, "k.cu", &kernel("", "#if A >= 800 | x = 4; | #elif A >= 700 | x = 2; | #else | x = 1; | #endif"));
    compile(&sandbox, "9.0", "-fatbin k.cu -arch=sm_75 -DBUILT_FOR=750")
        .warns(&["-DBUILT_FOR=750", "compute_75 for 9.0"]);
    assert_eq!(sandbox.sources_of("k.fatbin", "9.0"), "compute_75");
    for (gpu, flags, remedy) in [
        ("9.0a", "-arch=sm_75 -DBUILT_FOR=750", "Name plain 9.0"),
        ("9.0", "-arch=sm_61 -DSM=61", "needs CUDA"),
        ("7.5", "-arch=sm_90 -DSM=90", "its own option"),
    ] {
        compile(&sandbox, gpu, &format!("-fatbin k.cu {flags}")).exits(1).says(&["has its target in -D", remedy]);
        compile(&sandbox, gpu, &format!("-fatbin plain.cu {flags}")).ok().says(&["-D"]);
    }
}

#[test]
fn native_gives_each_gpu_its_own_architecture_in_every_mode() {
    let sandbox = Sandbox::new();
    let old = "__global__ void old(int *p) { | #if A < 800 | *p = 1; | #endif | }";
    write(&sandbox, "k.cu", &kernel(old, "#if A >= 800 | x = 32; | #endif"));
    for mode in ["replace", "inherit"] {
        compile(&sandbox, "9.0", "-fatbin k.cu -arch=native").setting("ON_CONFLICT", mode).quietly();
        assert_eq!(sandbox.sources_of("k.fatbin", "9.0"), "compute_90");
    }
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn a_file_that_cannot_change_alone_stops_and_inherit_builds_it() {
    let sandbox = Sandbox::new();
    write(&sandbox, "tile.h", "#if A >= 900 | #define TILE 256 | #else | #define TILE 64 | #endif");
    let guarded = "__global__ void k(int *p) { | #if A < 900 | *p = p[TILE]; | #endif | }";
    write(&sandbox, "tile.cu", &format!("#include \"tile.h\" | {guarded}"));
    write(&sandbox, "list.cu", &format!("#define TILE 1 | int archs[] = {{__CUDA_ARCH_LIST__}}; | {guarded}"));
    let vector = "#include <thrust/device_ptr.h> | #define TILE 1 | void share(thrust::device_ptr<int>) {}";
    write(&sandbox, "thrust.cu", &format!("{vector} | {guarded}"));
    for (file, reason) in
        [("tile", "tile.h:4"), ("list", "list.cu:2 uses __CUDA_ARCH_LIST__"), ("thrust", "share(thrust::")]
    {
        let line = format!("-c {file}.cu -arch=sm_80 -MD");
        let stopped = sandbox.tool(&format!("run -q --cuda-compute-capabilities=9.0 -- nvcc {line}")).exits(1);
        stopped.says(&["error:", "k(int*)", reason, "--on-conflict=inherit"]);
        assert_eq!(sandbox.shell(&format!("ls -A | grep '{file}\\.[od]'")).run().stdout, "");
        compile(&sandbox, "9.0", &line).setting("ON_CONFLICT", "inherit").quietly();
        assert_eq!(sandbox.sources_of(&format!("{file}.o"), "9.0"), "compute_80");
    }

    for (name, value) in [("REPAIR", "off"), ("ON_CONFLICT", "force")] {
        compile(&sandbox, "9.0", "-c tile.cu -arch=sm_80").setting(name, value).exits(1).says(&["Empty kernels"]);
    }
    sandbox.write("rules.toml", "[[rule]]\nfiles = ['tile.cu']\non-conflict = 'force'");
    compile(&sandbox, "9.0", "-c tile.cu -arch=sm_80").setting("CONFIG", sandbox.at("rules.toml")).quietly();
    // Other files include an installed header too.
    sandbox.shell("mkdir system && mv tile.h system").ok();
    compile(&sandbox, "9.0", "-c tile.cu -arch=sm_80 -isystem system").exits(1).says(&["system/tile.h:4"]);
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn a_repair_is_made_only_if_no_other_line_in_use_changes() {
    const LOST: &str = "#if A == 750 | x = p[1]; | #endif";
    const SWIZZLE: &str =
        "__device__ inline int at(int i) { | #if A >= 800 | return i ^ 1; | #else | return i; | #endif | }";
    const TILE: &str =
        "#if A >= 800 | #define TILE_X 256 | #else | #define TILE_X 64 | #endif | #define CAT(a, b) a##b";
    let sandbox = Sandbox::new();
    for (header, body, stops_at) in [
        (SWIZZLE, format!("{LOST} | p[at(2)] = 42;"), Some("k.h:5")),
        (SWIZZLE, "#if A == 750 | x = p[at(1)]; | #endif".into(), Some("k.h:5")),
        (SWIZZLE, LOST.into(), None),
        (TILE, format!("{LOST} | p[TILE_X] = 1;"), Some("k.cu:7")),
        (TILE, "#if A == 750 | x = p[CAT(TILE_, X)]; | #endif".into(), Some("k.h:4")),
        (TILE, "#ifdef __CUDA_ARCH__ | if (A == 750) x = p[TILE_X]; | #endif".into(), Some("k.h:4")),
        (TILE, LOST.into(), None),
        ("#define TILE (A >= 800 ? 256 : 64)", "#if A == 750 | x = p[TILE]; | #endif".into(), Some("k.h:1")),
        ("#if A == 750 | #define LOAD(p) p[1] | #endif", "#ifdef LOAD | x = LOAD(p); | #endif".into(), None),
    ] {
        write(&sandbox, "k.h", header);
        write(&sandbox, "k.cu", &kernel("#include \"k.h\"", &body));
        let run = compile(&sandbox, "9.0", "-fatbin k.cu -arch=sm_75");
        match stops_at {
            Some(line) => drop(run.exits(1).says(&[&format!("{line} would change too")])),
            None => drop(run.warns(&["was repaired"])),
        }
    }
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn an_error_is_not_repaired_with_an_empty_kernel() {
    let sandbox = Sandbox::new();
    write(&sandbox, "typo.cu", "__global__ void k(int *p) { | #if A >= 800 | *p = typo; | #endif | }");
    for request in ["", "-arch=native"] {
        compile(&sandbox, "9.0", &format!("-c typo.cu {request}")).fails().says(&["\"typo\" is undefined"]);
        assert!(!sandbox.path("typo.o").exists());
    }

    let replace = r#"asm volatile("tensormap.replace.tile.rank.global.b1024.b32 [%0], 1;" :: "l"(p));"#;
    let kernels = format!(
        "__global__ void k(int *p) {{ | #if A >= 900 | {replace} | #endif | }} | __global__ void j(int *p) {{ *p = 1; }}"
    );
    write(&sandbox, "map.cu", &kernels);
    compile(&sandbox, "12.0", "-fatbin map.cu G(80,sm_80) G(90a,sm_90a)").warns(&["compute_120a for 12.0"]);
    compile(&sandbox, "12.0", "-fatbin map.cu G(80,[sm_80,compute_80]) G(90a,sm_90a)")
        .fails()
        .says(&["tensormap", "map.cu:3 would change too"]);
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn a_kernel_is_found_wherever_the_compiler_finds_it_and_whatever_its_name() {
    let sandbox = Sandbox::new();
    let whole = "#if !defined(__CUDA_ARCH__) || A < 900 | __global__ void whole(int *p) { *p = 1; } | #endif";
    write(&sandbox, "path/found.h", whole);
    write(&sandbox, "shared/beside.h", whole);
    sandbox.write("shared/cuda_runtime.h", "// NVIDIA\n#include_next <cuda_runtime.h>");
    let body = "(int *p) { | #if A < 900 | *p = 1; | #endif | __syncthreads(); }";
    for (source, kernel) in [
        ("#include <found.h>".to_owned(), "whole(int*)"),
        ("#include <beside.h>".to_owned(), "whole(int*)"),
        (format!("namespace cuda {{ __global__ void k{body} }}"), "cuda::k(int*)"),
        (format!("extern \"C\" __global__ void _add{body}"), "_add"),
    ] {
        write(&sandbox, "k.cu", &source);
        let run = compile(&sandbox, "9.0", "-fatbin k.cu -arch=sm_80 -Ishared").env("CPATH", sandbox.at("path"));
        run.warns(&["was repaired", kernel]);
    }
    sandbox.fixture("-fatbin k.cu -arch=sm_90");
    sandbox.tool("audit --gpu 9.0 k.fatbin").exits(1).says(&["empty"]);
}

#[test]
fn a_later_gpu_that_falls_to_ptx_with_an_empty_kernel_is_named() {
    let sandbox = Sandbox::new();
    let template =
        "template <int N> __global__ void k(int *p) { | #if A == 860 | if (N == 64) __trap(); | #endif | *p = N; }";
    write(
        &sandbox,
        "k.cu",
        &format!("{template} | template __global__ void k<32>(int *); | template __global__ void k<64>(int *);"),
    );
    let ran = compile(&sandbox, "8.6+PTX", "-c k.cu G(86,sm_86) G(90,sm_90)").ok();
    ran.says(&["Empty kernels on later GPUs", "on 9.0", "k<64>(int*)", "add 9.0"]);
}

#[test]
fn keep_leaves_the_files_of_the_attempt_that_was_kept() {
    let sandbox = Sandbox::new();
    sandbox.shell("mkdir kept").ok();
    let line = "nvcc -c guarded.cu '-DGUARD=__CUDA_ARCH__<900' -arch=sm_80 --keep --keep-dir kept";
    sandbox.under_run(line).warns(&["was repaired"]);
    sandbox.shell("cat kept/*.ptx").ok().says(&[".target sm_80"]).never_says(".target sm_90");
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn a_source_without_guards_is_proved_clean_with_no_second_run_of_nvcc() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.cu",
        "#include <cuda_fp16.h>\n#include <vector>\n#include <cub/block/block_reduce.cuh>\n#include \"plain.cu\"",
    );
    for flags in ["", "-MD", "-MD -MP -MF k.deps"] {
        let ran = compile(&sandbox, "9.0", &format!("-c k.cu -arch=sm_80 {flags}")).setting("LOG", "debug").ok();
        ran.says(&["no guard tells compute_80 from compute_90"]).never_says(" -E ");
    }
    sandbox.tool("report").ok().says(&["1 clean", "The check took"]);
}

#[test]
fn gpus_that_no_guard_tells_apart_share_one_run_of_the_preprocessor() {
    let sandbox = Sandbox::new();
    write(&sandbox, "k.cu", &kernel("", "#if A >= 800 | x = p[1]; | #endif"));
    let ran = compile(&sandbox, "8.0,9.0", "-c k.cu -arch=sm_75").setting("LOG", "debug").ok();
    ran.says(&["code=compute_80 -E "]).never_says("code=compute_90 -E ");

    write(&sandbox, "k.cu", &kernel("", "#if A < 800 | x = p[2]; | #elif A < 900 | x = p[1]; | #endif"));
    compile(&sandbox, "8.0,9.0", "-c k.cu -arch=sm_75").ok().says(&["9.0", "Repaired"]);
}
