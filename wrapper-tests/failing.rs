//! `run` says why a build failed. system/failing.rs has the causes whose remedy needs another toolkit.

use crate::support::{Run, Sandbox};

/// Only CUDA 13 builds 11.0, so the advice is a flag. With `repair` on, the shim would mend these itself.
fn for_cuda_13(sandbox: &Sandbox, script: &str) -> Run {
    sandbox.tool("run --cuda-compute-capabilities=11.0 --repair=off -- sh -c").arg(script)
}

#[test]
fn no_cause_is_given_without_evidence() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.under_run("false").exits(1).stderr, "");
    sandbox.write("k.cu", "void missing();\nint main() { missing(); }");
    let ran = sandbox.under_run("sh -c 'nvcc k.cu 2>/dev/null'").exits(1);
    assert_eq!(ran.says(&["k.cu failed:", "undefined reference to `missing()'"]).stderr.lines().count(), 1);
}

#[test]
fn the_file_that_failed_comes_first_and_the_others_get_one_line() {
    let sandbox = Sandbox::new();
    sandbox.write("broken.cu", "__global__ void k() { typo; }");
    let build = "nvcc -c plain.cu -arch=sm_90 && nvcc -c hello.cu -arch=sm_90 && nvcc -c broken.cu";
    let ran = sandbox.under_run(&format!("sh -c '({build}) 2>/dev/null'")).fails();
    let expected = "nvcc-shim: broken.cu failed: broken.cu(1): error: identifier \"typo\" is undefined\n  \
                    nvcc-shim report has remarks on 2 files that compiled.\n";
    assert_eq!(ran.stderr, expected);
    let failure = &sandbox.tool("report --json").ok().json()["failure"];
    assert_eq!(failure["files"], serde_json::json!([sandbox.at("broken.cu")]));
    assert!(failure["cause"].is_null());
}

#[test]
fn of_several_sources_in_one_call_the_summary_names_only_those_that_may_have_failed() {
    let sandbox = Sandbox::new();
    sandbox.write("broken.cu", "__global__ void k() { typo; }");
    sandbox.write("includes.cu", "#include \"broken.cu\"");
    sandbox.under_run("nvcc -c broken.cu plain.cu").fails().says(&["nvcc-shim: broken.cu failed"]);
    sandbox.under_run("nvcc -c includes.cu plain.cu").fails().says(&["nvcc-shim: includes.cu or plain.cu failed"]);
}

#[test]
fn a_call_that_cmake_means_to_fail_is_not_the_failure() {
    let sandbox = Sandbox::new();
    sandbox.write("broken.cu", "__global__ void k() { typo; }");
    sandbox.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.25)\nproject(k CUDA)\nadd_library(k broken.cu)");
    sandbox.under_run("sh -c 'cmake -B b && cmake --build b'").fails().says(&["nvcc-shim: broken.cu failed"]);
}

#[test]
fn a_file_that_the_host_compiler_fails_on_is_named_if_cuda_13_is_the_cause() {
    let sandbox = Sandbox::new();
    let reads_rate = "#include <cuda_runtime.h>\nint rate(struct cudaDeviceProp *gpu) { return gpu->clockRate; }";
    let makes_context = "#include <cuda.h>\nvoid start(CUcontext *context) { cuCtxCreate(context, 0, 0); }";
    for (compiler, file, text) in [
        ("gcc", "rate.c", reads_rate),
        ("g++ -pipe", "rate.cpp", reads_rate),
        ("g++", "context.cpp", makes_context),
        ("nvcc", "rate.cpp", reads_rate),
    ] {
        sandbox.write(file, text);
        let ran = sandbox.under_run("sh -c").arg(format!("{compiler} -c {file} -I$CUDA_HOME/include")).exits(1);
        let ran = ran.says(&[&format!("nvcc-shim: {file} failed"), "CUDA 13 removed", "--cuda-version=12"]);
        assert_eq!(ran.stderr.matches("error:").count(), 2, "once from the compiler, and once in the summary");
    }
    sandbox.write("typo.cpp", "int main() { typo; }");
    sandbox.under_run("g++ -c typo.cpp").exits(1).says(&["typo"]).never_says("nvcc-shim");
    sandbox.write("conftest.c", reads_rate);
    sandbox.under_run("sh -c 'gcc -c conftest.c -I$CUDA_HOME/include'").exits(1).never_says("nvcc-shim:");
}

#[test]
fn a_stop_is_in_the_summary_even_if_the_build_hides_it() {
    let sandbox = Sandbox::new();
    let compile = "nvcc -c guarded.cu '-DGUARD=__CUDA_ARCH__<900' -arch=sm_80 2>/dev/null";
    let ran = sandbox.under_run("sh -c").arg(compile).setting("ON_CONFLICT", "error").exits(1);
    ran.says(&["guarded.cu failed: it would have 1 kernel empty", "--on-conflict=inherit"]);
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn the_flag_that_is_named_gets_past_what_cuda_13_changed() {
    let sandbox = Sandbox::new();
    sandbox.write("old.cu", "#include <thrust/version.h>\n#include <thrust/device_ptr.h>");
    let kernel = "template <class T> __global__ void k(T *p)";
    sandbox.write("defines.cu", format!("{kernel} {{ *p = 1; }}\ntemplate __global__ void k(int *);"));
    sandbox.write("launches.cu", format!("{kernel};\nint main() {{ k<int><<<1, 1>>>(0); }}"));
    let objects = "nvcc -c defines.cu launches.cu";
    for (script, cause, flag) in [
        ("nvcc -c -std=c++14 old.cu".to_owned(), "old.cu failed", "-std=c++17"),
        (format!("{objects} && nvcc defines.o launches.o"), "a template kernel", "-static-global-template-stub=false"),
        (
            format!("{objects} && g++ defines.o launches.o -L$CUDA_HOME/lib64 -lcudart"),
            "a template kernel",
            "-static-global-template-stub=false",
        ),
    ] {
        for_cuda_13(&sandbox, &script).fails().says(&[cause, &format!("NVCC_APPEND_FLAGS={flag}.")]);
        for_cuda_13(&sandbox, &script).env("NVCC_APPEND_FLAGS", flag).ok();
    }
    sandbox.write("texture.cu", "texture<float, 1> values;");
    for_cuda_13(&sandbox, "nvcc -c texture.cu").fails().says(&["CUDA 12 removed texture references", "CUDA 11"]);
}

#[test]
fn the_rule_that_is_written_out_gets_past_an_instruction_that_one_gpu_lacks() {
    let sandbox = Sandbox::new();
    let compile = "--cuda-compute-capabilities=7.5,9.0 -- nvcc -c floor.cu -arch=sm_80";
    let ran = sandbox.tool(&format!("run {compile}")).fails();
    ran.says(&["floor.cu failed", "One of your GPUs lacks that instruction", "--on-conflict=try"]);
    sandbox.write("policy.toml", ran.stderr.split_once("policy file: ").unwrap().1);
    sandbox.tool(&format!("run --config policy.toml {compile}")).ok();
}

#[test]
fn a_compile_that_is_killed_names_memory() {
    let sandbox = Sandbox::new();
    sandbox.script("host/g++", "case \"$*\" in *__CUDA_ARCH__=800*) kill -9 $$;; esac; exec /usr/bin/g++ \"$@\"");
    sandbox.under_run("nvcc -c plain.cu -ccbin host/g++").fails().says(&["plain.cu failed", "--threads=auto"]);
}

#[test]
fn a_pytorch_for_another_cuda_is_named_and_not_forced() {
    let sandbox = Sandbox::new();
    sandbox.environment_with_pytorch("env", "2.8.0", "'12.8'");
    let active = |line: &str| sandbox.under_run(line).env("PATH", sandbox.search_path(&["env/bin"]));
    let mismatch = ["PyTorch is for CUDA 12.8, and nvcc is CUDA 13", "--nvcc=auto"];
    active("bash -c 'test -z \"$FORCE_CUDA\"'").ok().says(&mismatch);
    active("sh -c 'nvcc --version; exit 1'").exits(1).says(&mismatch);
    active("nvcc-shim doctor").exits(1).says(&mismatch);
    assert_eq!(active("false").exits(1).stderr, "");
}

#[test]
fn the_pytorch_that_counts_is_the_one_that_python_imports() {
    let sandbox = Sandbox::new();
    let packages = sandbox.environment_with_pytorch("base", "2.8.0", "'12.8'");
    sandbox.line("python3 -m venv --without-pip child").ok();
    sandbox.write(packages.replacen("base", "child", 1) + "/base.pth", sandbox.at(&packages));
    // As pyenv does.
    sandbox.script("shims/python3", &format!("exec {} \"$@\"", sandbox.at("base/bin/python3")));
    sandbox.write(packages.replacen("base", "home/.local", 1) + "/torch-2.9.0.dist-info/METADATA", "");
    sandbox.program("elsewhere/pip", format!("#!{}\n", sandbox.at("base/bin/python3")));
    for (first_on_path, command) in [("child/bin", "true"), ("shims", "true"), ("elsewhere", "pip")] {
        let run = sandbox.under_run(command).env("PATH", sandbox.search_path(&[first_on_path]));
        run.ok().says(&["PyTorch is for CUDA 12.8"]);
    }
}

#[test]
fn a_compile_that_was_interrupted_is_not_the_failure() {
    let sandbox = Sandbox::new();
    sandbox.write("broken.cu", "__global__ void k() { typo; }");
    sandbox.program("stall", "touch started; sleep 60");
    let interrupted = "nvcc -c plain.cu -ccbin ./stall & until [ -e started ]; do sleep 0.01; done; kill $!; wait";
    let ran = sandbox.under_run(&format!("sh -c '{interrupted}; nvcc -c broken.cu'")).fails();
    ran.says(&["nvcc-shim: broken.cu failed"]).never_says("plain.cu failed");
}

#[test]
fn a_failed_compile_that_the_build_ignores_is_told_unless_it_was_a_probe() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.cu", "int broken = ;");
    let strict = |script| sandbox.tool("run --strict --cuda-compute-capabilities=9.0 -- sh -c").arg(script);
    let told = strict("nvcc -c bad.cu 2>/dev/null; true").exits(1);
    told.says(&["went on although bad.cu failed", "expected an expression", "fails --strict"]);
    for tolerated in [
        "cp bad.cu probe.cu; nvcc -c probe.cu 2>/dev/null; rm probe.cu",
        "nvcc -c bad.cu -o /dev/null 2>/dev/null; true",
        "nvcc -c plain.cu --no-such-option 2>/dev/null || nvcc -c plain.cu",
    ] {
        strict(tolerated).quietly();
    }
}

#[test]
fn a_probe_is_not_blamed_for_a_later_failure() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.cu", "int broken = ;");
    for probe in
        ["nvcc -c bad.cu -o /dev/null", "nvcc .c -Xcompiler --version", "cp bad.cu t.cu; nvcc -c t.cu; rm t.cu"]
    {
        sandbox.under_run("sh -c").arg(format!("{probe}; exit 1")).exits(1).never_says("nvcc-shim:");
    }
}

#[test]
fn an_error_of_ptxas_is_not_put_down_to_a_dropped_target() {
    let sandbox = Sandbox::new();
    let ran = sandbox.under_run("nvcc -c plain.cu -Xptxas -abi=no -arch=compute_10").fails();
    ran.says(&["plain.cu failed: ptxas error"]).never_says("works only as");
}

#[test]
fn cuda_13_is_blamed_only_where_it_is_in_use() {
    let sandbox = Sandbox::new();
    sandbox.write("own.cpp", "struct cudaDeviceProp {}; int f(cudaDeviceProp p) { return p.clockRate; }");
    sandbox.write("real.cpp", "#include <cuda_runtime.h>\nint f(cudaDeviceProp p) { return p.clockRate; }");
    let compile = |file| sandbox.under_run(&format!("g++ -c {file}")).setting("NVCC", "any");
    compile("own.cpp").fails().never_says("CUDA 13");
    compile("real.cpp -I").arg(sandbox.toolkit.root.join("include")).fails().says(&["CUDA 13 removed"]);
}

#[test]
fn the_advice_suits_the_active_pytorch() {
    let sandbox = Sandbox::new();
    sandbox.environment_with_pytorch("env", "2.11.0", "'13.0'");
    sandbox.write("old.cu", "#include <thrust/version.h>\n#include <thrust/device_ptr.h>");
    sandbox.write("rate.cu", "int f(cudaDeviceProp p) { return p.clockRate; }");
    let fails = |line| sandbox.under_run(line).setting("REPAIR", "off").env("VIRTUAL_ENV", sandbox.path("env")).fails();
    fails("nvcc -c -std=c++14 old.cu").says(&["NVCC_APPEND_FLAGS=-std=c++17"]).never_says("--cuda-version");
    fails("nvcc -c rate.cu").says(&["first install one for CUDA 12"]);
}

#[test]
fn a_build_that_never_calls_nvcc_gets_a_hint_if_there_is_a_sign() {
    let sandbox = Sandbox::new();
    sandbox.environment_with_pytorch("env", "2.11.0", "'13.0'");
    sandbox.script("bin/pip", "exit 1");
    let fails = |line| sandbox.under_run(line).env("VIRTUAL_ENV", sandbox.path("env")).fails();
    fails("bin/pip install .").says(&["only a hint", "--no-build-isolation"]);
    fails("bin/pip install --no-build-isolation .").never_says("hint");
    sandbox.write("Makefile", "all: ; /usr/local/cuda/bin/nvcc --version && false");
    let has_none = !std::path::Path::new("/usr/local/cuda/bin/nvcc").exists();
    assert_eq!(fails("make").stderr.contains("install --nvcc=auto"), has_none);
}

#[test]
fn findcuda_is_summed_up_as_any_build() {
    let sandbox = Sandbox::new();
    let project =
        "project(k CXX)\nfind_package(CUDA REQUIRED)\ncuda_add_library(k guarded.cu OPTIONS -arch=sm_80 -DGUARD=1)";
    sandbox.write("CMakeLists.txt", format!("cmake_minimum_required(VERSION 3.10)\n{project}"));
    sandbox.under_run("cmake -B b").ok().never_says("recorded the real nvcc");
    sandbox.under_run("cmake --build b").setting("ON_CONFLICT", "keep").ok().never_says("2 files");
}

/// The signs of `causes/table.rs` that no other test meets.
#[test]
#[ignore = "slow; make test-all runs it"]
fn each_sign_is_in_a_real_message() {
    let sandbox = Sandbox::new();
    let fields = "memoryClockRate computeMode deviceOverlap kernelExecTimeoutEnabled maxTexture1DLinear \
                  singleToDoublePrecisionPerfRatio cooperativeMultiDeviceLaunch";
    let mut cases = Vec::new();
    for field in fields.split(' ') {
        cases.push((format!("int f(cudaDeviceProp p) {{ return p.{field}; }}"), "removed that field"));
    }
    for name in ["unary_function", "binary_function", "identity"] {
        cases.push((format!("#include <thrust/functional.h>\nusing thrust::{name};"), "removed or changed"));
    }
    for name in ["Sum", "Max", "Min", "TransformInputIterator"] {
        cases.push((format!("#include <cub/thread/thread_operators.cuh>\nusing cub::{name};"), "removed or changed"));
    }
    cases.extend(
        [
            ("void f(void *p) { cudaMemPrefetchAsync(p, 4, 0, 0); }", "removed or changed"),
            ("#include <thrust/system/cuda/detail/par.h>", "removed or changed"),
            ("void f() { texture *t; }", "texture references"),
            ("textureReference r;", "texture references"),
            ("void f() { cudaBindTextureToArray(0, 0, 0); }", "texture references"),
            (
                "__global__ void k(int *p) { asm volatile(\"shfl.idx.b32 %0, 0, 0, 0;\" : \"=r\"(*p)); }",
                "lacks that instruction",
            ),
            ("#include <cudnn.h>", "lacks that CUDA library"),
        ]
        .map(|(source, cause)| (source.into(), cause)),
    );
    for (source, cause) in cases {
        sandbox.write("k.cu", &source);
        for_cuda_13(&sandbox, "nvcc -c k.cu").fails().says(&[cause]);
    }
    for header in ["cub/util_macro.cuh", "cuda/std/array"] {
        sandbox.write("k.cu", format!("#include <{header}>"));
        for_cuda_13(&sandbox, "nvcc -c -std=c++14 k.cu").fails().says(&["need C++17"]);
    }
}
