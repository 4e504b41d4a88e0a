//! Code that needs the threads of a warp in step keeps a virtual architecture below 7.0, or its compile stops.

use crate::support::{Run, Sandbox, Toolkit};

fn compile(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.tool(&format!("run --strict --cuda-compute-capabilities=9.0 -- nvcc -Wno-deprecated-gpu-targets {line}"))
}

#[test]
fn only_the_projects_own_lockstep_code_keeps_the_builds_architecture() {
    let sandbox = Sandbox::with(Toolkit::named("12.9"));
    for way in ["-DVOLATILE", "-DACTIVE_MASK"] {
        let ran = compile(&sandbox, &format!("-fatbin lockstep.cu {way}"));
        ran.warns(&["was repaired with compute_52", "lockstep warps that lockstep.cu:"]);
        assert_eq!(sandbox.sources_of("lockstep.fatbin", "9.0"), "compute_52");
    }
    for (before, body) in [
        ("", "__shared__ int s[1]; *s = *(volatile int *)p; __syncthreads(); p[1] = *s;"),
        ("", "asm volatile(\"membar.gl;\"); *p = 1;"),
        ("__device__ inline int unused(volatile int *s) { return *s + __activemask(); }", "*p = 1;"),
        (
            "#include <cooperative_groups.h>\nvolatile int on_host;",
            "*p = cooperative_groups::coalesced_threads().size();",
        ),
        ("", "\n#if __CUDA_ARCH__ < 700\n*p = __activemask();\n#else\n*p = __ballot_sync(~0u, 1);\n#endif\n"),
    ] {
        sandbox.write("k.cu", format!("{before}\n__global__ void k(int *p) {{ {body} }}"));
        compile(&sandbox, "-fatbin k.cu").quietly();
        assert_eq!(sandbox.sources_of("k.fatbin", "9.0"), "compute_90", "{before} {body}");
    }
    compile(&sandbox, "-fatbin lockstep.cu -DVOLATILE -arch=sm_70").quietly();
}

#[test]
fn a_build_that_asks_for_lockstep_gets_it_unless_it_is_forced() {
    let sandbox = Sandbox::with(Toolkit::named("12.9"));
    let ran = compile(&sandbox, "-fatbin plain.cu G(60,sm_90)").warns(&["compute_60 for 9.0", "lockstep warps"]);
    ran.says(&["Kept at the build's architecture, 1 file"]);
    assert_eq!(sandbox.sources_of("plain.fatbin", "9.0"), "compute_60");
    sandbox.tool("report").ok().says(&["on-conflict = \"inherit\""]);
    compile(&sandbox, "-fatbin plain.cu G(60,sm_90)").setting("ON_CONFLICT", "force").quietly();
    assert_eq!(sandbox.sources_of("plain.fatbin", "9.0"), "compute_90");
}

#[test]
fn what_cannot_have_lockstep_stops() {
    let cuda_13 = Sandbox::new();
    for line in ["lockstep.cu -DVOLATILE -arch=sm_60", "lockstep.cu -DVOLATILE G(60,sm_60)", "plain.cu G(60,sm_90)"] {
        compile(&cuda_13, &format!("-fatbin {line}")).exits(1).says(&["lockstep", "compute_60 needs CUDA"]);
    }
    let cuda_12 = Sandbox::with(Toolkit::named("12.9"));
    cuda_12.write("k.cu", "__device__ int sum(volatile int *s) { return s[0] += s[1]; }");
    compile(&cuda_12, "-dc k.cu").exits(1).says(&["shares device functions with other files", "inherit"]);
}

#[test]
fn an_old_shuffle_is_repaired_beside_a_macro_that_nothing_uses() {
    let sandbox = Sandbox::with(Toolkit::named("12.9"));
    sandbox.write("tile.h", "#if __CUDA_ARCH__ >= 800\n#define TILE 256\n#else\n#define TILE 64\n#endif");
    let source =
        |offset| format!("#include \"tile.h\"\n__global__ void k(int *p) {{ *p = __shfl_down(p[{offset}], 1); }}");
    sandbox.write("k.cu", source("0"));
    compile(&sandbox, "-fatbin k.cu -arch=sm_61 -w").warns(&["was repaired with compute_61"]);
    sandbox.write("k.cu", source("TILE"));
    compile(&sandbox, "-fatbin k.cu -arch=sm_61 -w").exits(1).says(&["k.cu:2 would change too"]);
}
