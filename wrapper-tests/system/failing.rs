//! The causes of a failed build that need an older toolkit, to show them or to fix them.

use crate::support::{POLICY, Sandbox, Toolkit, tool};

/// Puts CUDA 12.9 where `--nvcc=auto` finds it, behind the build's own toolkit.
fn with_12_9_installed(sandbox: &Sandbox, line: &str) -> crate::support::Run {
    let path = format!("{}:{}", sandbox.search_path(&[]), tool("cuda-12.9/bin").display());
    sandbox.tool(line).env("PATH", path).setting("LIBRARIES", "none")
}

#[test]
fn cuda_12_gets_past_a_field_that_cuda_13_removed() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "int rate(cudaDeviceProp gpu) { return gpu.clockRate; }");
    let remedy = "--nvcc=auto --cuda-version=12";
    sandbox.under_run("nvcc -c k.cu").fails().says(&["k.cu failed", "CUDA 13 removed that field", remedy]);
    with_12_9_installed(&sandbox, &format!("run {POLICY} {remedy} -- nvcc -c k.cu")).ok().never_says("fetching");
}

#[test]
fn cuda_12_gets_past_the_api_that_cuda_13_removed() {
    let sandbox = Sandbox::new();
    let headers = "#include <thrust/functional.h>\n#include <cub/thread/thread_operators.cuh>\n\
                   #if CUB_MAJOR_VERSION < 3\n#include <cub/iterator/counting_input_iterator.cuh>\n#endif\n";
    let uses = [
        "struct Unary : thrust::unary_function<int, int> {};",
        "struct Binary : thrust::binary_function<int, int, int> {};",
        "thrust::identity<int> same;",
        "cub::Sum sum;",
        "cub::Max larger;",
        "cub::Min smaller;",
        "cub::CountingInputIterator<int> numbers(0);",
        "void prefetch(void *data) { cudaMemPrefetchAsync(data, 4, 0); }",
    ];
    let remedy = "--nvcc=auto --cuda-version=12";
    for line in uses {
        sandbox.write("k.cu", format!("{headers}{line}"));
        let unmended = sandbox.under_run("nvcc -c k.cu").setting("REPAIR", "off");
        unmended.fails().says(&["k.cu failed", "CUDA 13 removed or changed", remedy]);
    }
    sandbox.write("k.cu", format!("{headers}{}", uses.join("\n")));
    with_12_9_installed(&sandbox, &format!("run {POLICY} {remedy} -- nvcc -c k.cu")).ok();
}

#[test]
fn a_source_for_cuda_13_names_that_version() {
    let (old, new) = (Sandbox::with(Toolkit::named("12.9")), Sandbox::new());
    for line in [
        "void f() { cudaMemDiscardBatchAsync((void **)0, 0, 0, 0, 0); }",
        "double4_16a four;",
        "double4_32a four;",
        "void f() { cudaMemPrefetchBatchAsync((void **)0, 0, 0, 0, 0, 0, 0, 0); }",
    ] {
        old.write("k.cu", line);
        old.under_run("nvcc -c k.cu").fails().says(&["came with CUDA 13", "--cuda-version=13"]);
        new.write("k.cu", line);
        new.under_run("nvcc -c k.cu").ok();
    }
    // CUDA 12's cuda_runtime.h has an overload for this, and its cuda_runtime_api.h has none.
    let call =
        "void f(void *data, cudaMemLocation place) { cudaMemAdvise(data, 4, cudaMemAdviseSetReadMostly, place); }";
    old.write("k.cpp", format!("#include <cuda_runtime_api.h>\n{call}"));
    old.under_run("sh -c 'g++ -c k.cpp -I$CUDA_HOME/include'").fails().says(&["came with CUDA 13"]);
}

#[test]
fn a_target_that_the_toolkit_lacks_names_auto_which_builds_it() {
    let sandbox = Sandbox::new();
    let volta = "run --cuda-compute-capabilities=7.0";
    sandbox.tool(&format!("{volta} -- nvcc -c plain.cu")).exits(2).says(&["cannot build 7.0", "--nvcc=auto"]);
    let keeps = "run --cuda-compute-capabilities=9.0 --on-conflict=keep -- nvcc -c plain.cu -arch=sm_70";
    sandbox.tool(keeps).fails().says(&["This toolkit lacks the target"]);
    with_12_9_installed(&sandbox, &format!("{volta} --nvcc=auto -- nvcc -c plain.cu")).ok();
    assert_eq!(Sandbox::with(Toolkit::named("12.9")).images(&sandbox.at("plain.o")), "sm_70");
}

#[test]
fn a_host_compiler_that_nvcc_refuses_is_replaced_even_if_the_build_names_it() {
    let sandbox = Sandbox::new();
    sandbox.script("future/gcc", "exec /usr/bin/gcc -U__GNUC__ -D__GNUC__=99 \"$@\"");
    let compile = "-- nvcc -c plain.cu -ccbin future/gcc";
    sandbox.tool(&format!("run {POLICY} {compile}")).fails().says(&["The host compiler is too new", "--nvcc=auto"]);
    for remedy in ["--nvcc=auto --libraries=none", "--host-compiler=g++"] {
        sandbox.tool(&format!("run {POLICY} {remedy} {compile}")).quietly();
    }
    // One that nvcc takes stays the build's own.
    sandbox.script("own/gcc", "touch was_used; exec /usr/bin/gcc \"$@\"");
    sandbox.tool(&format!("run {POLICY} --nvcc=auto --libraries=none -- nvcc -c plain.cu -ccbin own/gcc")).quietly();
    sandbox.shell("rm was_used; nvcc-shim run --cuda-compute-capabilities=9.0 --nvcc=auto --libraries=none -- nvcc -c plain.cu -ccbin own/gcc; ls was_used").ok();
}

/// The two declarations are those that glibc 2.41 added, under the macro that it guards them with.
#[test]
fn a_c_library_that_clashes_is_named_and_auto_gets_past_it() {
    let sandbox = Sandbox::with(Toolkit::named("12.9"));
    let newer = "#ifndef __GLIBC_USE_IEC_60559_FUNCS_EXT_C23\n#define __GLIBC_USE_IEC_60559_FUNCS_EXT_C23 1\n#endif\n\
        #include_next <bits/mathcalls.h>\n#if __GLIBC_USE_IEC_60559_FUNCS_EXT_C23\n__MATHCALL (cospi,, (_Mdouble_ __x));\n#endif";
    sandbox.write("glibc/bits/mathcalls.h", newer);
    let on_newer_glibc = |line: &str| sandbox.tool(line).env("CPLUS_INCLUDE_PATH", sandbox.path("glibc"));
    on_newer_glibc(&format!("run {POLICY} -- nvcc -c plain.cu")).fails().says(&["this glibc", "--nvcc=auto"]);
    on_newer_glibc(&format!("doctor {POLICY}")).exits(1).says(&["this glibc"]).never_says("host compiler");
    on_newer_glibc(&format!("run {POLICY} --nvcc=auto --libraries=none -- nvcc -c plain.cu")).quietly();
}

#[test]
fn a_program_links_against_the_driver_on_a_machine_without_one() {
    let sandbox = Sandbox::with(Toolkit::named("12.9"));
    sandbox.write("main.cpp", "extern \"C\" int cuInit(unsigned);\nint main() { return cuInit(0); }");
    sandbox.under_run("g++ main.cpp -lcuda").ok();
    sandbox.line("readelf -d a.out").ok().says(&["libcuda.so.1"]).never_says("stubs");
}

#[test]
fn a_toolkit_that_the_build_puts_first_on_path_is_the_one_that_cudacxx_uses() {
    let sandbox = Sandbox::new();
    let as_spack_does = format!("unset LD_PRELOAD; PATH={}:$PATH; $CUDACXX --version", tool("cuda-12.9/bin").display());
    sandbox.under_run("sh -c").arg(as_spack_does).ok().says(&["release 12.9"]);
}

#[test]
fn a_host_compiler_that_is_too_new_and_a_runtime_that_nvcc_does_not_find() {
    let sandbox = Sandbox::new();
    for (compiler, version) in [("g++", "__GNUC__"), ("clang++-16", "__clang_major__")] {
        sandbox
            .script(&format!("new/{compiler}"), &format!("exec /usr/bin/{compiler} -U{version} -D{version}=99 \"$@\""));
        sandbox.under_run(&format!("nvcc -c plain.cu -ccbin new/{compiler}")).fails().says(&["is too new for this"]);
    }
    // Without the toolkit's directories, a link fails as it does with PyPI's nvcc 13.0.
    sandbox.script(
        "blind/g++",
        "for word; do shift; case $word in -L*) ;; *) set -- \"$@\" \"$word\";; esac; done; exec g++ \"$@\"",
    );
    sandbox.under_run("nvcc report_arch.cu -ccbin blind/g++").fails().says(&["does not find its own runtime"]);
}
