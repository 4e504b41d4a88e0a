//! Each remedy, with a source that really fails without it. Those for PyTorch need `make test-large`.

use crate::support::{POLICY, Sandbox, tool};

/// Checks that `script` builds, and with exactly these remedies.
#[track_caller]
fn needs(sandbox: &Sandbox, script: &str, remedies: &[&str]) {
    sandbox.tool("run --strict --cuda-compute-capabilities=9.0 -- sh -c").arg(script).ok();
    let report = sandbox.tool("report --json").ok().json();
    let used = report["remedies"]["used"].as_array().cloned().unwrap_or_default();
    let mut expected = remedies.to_vec();
    expected.sort_unstable();
    assert_eq!(Vec::from_iter(used.iter().map(|remedy| remedy["name"].as_str().unwrap())), expected, "{script}");
}

#[test]
fn lost_standard_headers() {
    let sandbox = Sandbox::new();
    let uses = [
        ("cstdint", "std::uintptr_t a; uint8_t b;"),
        ("cfloat", "double c = DBL_EPSILON;"),
        ("climits", "int d = INT_MAX;"),
        ("cstdio", "int e = printf(\"e\");"),
        ("cstring", "int f = strlen(\"f\");"),
        ("algorithm", "void g(int *p) { std::sort(p, p); }"),
        ("array", "std::array<int, 1> h;"),
        ("chrono", "std::chrono::seconds i;"),
        ("functional", "std::function<void()> j;"),
        ("iostream", "void k() { std::cout << 1; }"),
        ("limits", "int l = std::numeric_limits<int>::max();"),
        ("memory", "std::unique_ptr<int> m;"),
        ("mutex", "std::mutex n;"),
        ("numeric", "void o(int *p) { std::iota(p, p, 0); }"),
        ("stdexcept", "void p() { throw std::runtime_error(\"p\"); }"),
        ("string", "std::string q;"),
        ("thread", "std::thread r;"),
        ("utility", "void s(int x) { std::exchange(x, 1); }"),
    ];
    for (header, line) in uses {
        sandbox.write("k.cpp", line);
        needs(&sandbox, "g++ -c k.cpp", &[header]);
    }
    sandbox.write("k.cu", "std::uintptr_t a; float b = FLT_MAX; std::mutex c;");
    sandbox.write("other.c", "int other;");
    needs(&sandbox, "nvcc -c k.cu other.c", &["cfloat", "cstdint", "mutex"]);
}

#[test]
fn what_thrust_and_cub_took_away() {
    let sandbox = Sandbox::new();
    let source =
        "#include <thrust/version.h>\n#include <thrust/functional.h>\n#include <cub/thread/thread_operators.cuh>
        struct Twice : thrust::unary_function<int, int> {}; struct Both : thrust::binary_function<int, int, int> {};
        int main() { return thrust::identity<int>()(cub::Sum()(40, cub::Max()(cub::Min()(2, 3), 1))) != 42; }";
    sandbox.write("k.cu", source);
    needs(
        &sandbox,
        "nvcc -std=c++11 -Xcompiler -std=c++11 k.cu && ./a.out",
        &["c++17", "cub::Sum", "thrust::unary_function"],
    );

    let lost = [
        ("thrust/count.h", "thrust::count(p, p, 1)"),
        ("thrust/execution_policy.h", "(void)thrust::host"),
        ("thrust/extrema.h", "thrust::max_element(p, p)"),
        ("thrust/gather.h", "thrust::gather(p, p, p, p)"),
        ("thrust/host_vector.h", "thrust::host_vector<int>()"),
        ("thrust/iterator/counting_iterator.h", "thrust::make_counting_iterator(0)"),
        ("thrust/remove.h", "thrust::remove(p, p, 1)"),
        ("thrust/sort.h", "thrust::sort(p, p)"),
        ("thrust/tuple.h", "thrust::make_tuple(1)"),
        ("thrust/unique.h", "thrust::unique(p, p)"),
    ];
    sandbox.write(
        "k.cu",
        format!("#include <thrust/version.h>\nvoid f(int *p) {{ {}; }}", lost.map(|(_, line)| line).join(";\n")),
    );
    needs(&sandbox, "nvcc -c k.cu", &lost.map(|(header, _)| header));
}

#[test]
fn what_the_cuda_runtime_took_away() {
    let sandbox = Sandbox::new();
    let source = "#include <cuda_runtime.h>\n#include <texture_fetch_functions.h>
        void f(void *p) { cudaThreadExit(); cudaMemPrefetchAsync(p, 4, 0); cudaMemAdvise(p, 4, cudaMemAdviseSetAccessedBy, 0); }";
    for (file, compiler) in [("k.cu", "nvcc"), ("k.cpp", "nvcc"), ("k.cpp", "g++ -I$CUDA_HOME/include")] {
        sandbox.write(file, source);
        needs(
            &sandbox,
            &format!("{compiler} -c {file}"),
            &["cudaMemPrefetchAsync", "cudaThreadSynchronize", "cuda_texture_types.h"],
        );
    }
    // From GCC 14 on, this error is the default.
    sandbox.write("k.c", "#include <cuda_runtime.h>\nvoid f(void) { cudaThreadSynchronize(); }");
    needs(
        &sandbox,
        "gcc -Werror=implicit-function-declaration -I$CUDA_HOME/include -c k.c",
        &["cudaThreadSynchronize"],
    );
}

#[test]
fn nvtx_in_its_old_place() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cpp", "#include <nvToolsExt.h>\nint main() { nvtxRangePushA(\"k\"); nvtxRangePop(); }");
    let include = tool("nvtx/nvidia/cu13/include");
    for compiler in ["nvcc", "g++"] {
        let build = format!("{compiler} -I{} k.cpp -lnvToolsExt && ./a.out", include.display());
        needs(&sandbox, &build, &["-lnvToolsExt", "nvToolsExt.h"]);
    }
}

#[test]
fn a_template_kernel_of_another_file() {
    let sandbox = Sandbox::new();
    sandbox.under_run("nvcc -c template_defined.cu template_launched.cu").ok();
    let object = sandbox.read("template_defined.o");
    for link in [
        "nvcc template_defined.cu template_launched.cu",
        "nvcc template_defined.o template_launched.o",
        "ar rc libk.a template_defined.o && g++ template_launched.o libk.a -L$CUDA_HOME/lib64 -lcudart",
    ] {
        needs(&sandbox, link, &["template-kernels"]);
    }
    assert!(sandbox.read("template_defined.o") == object);
    sandbox.under_run("nvcc template_launched.o").fails().never_says("remed");
}

#[test]
fn a_mended_file_is_right_through_ccache() {
    let sandbox = Sandbox::new();
    let ccache = tool("caches/bin/ccache").display().to_string();
    for (compile, settings) in [
        (format!("{ccache} g++ -x c++"), String::new()),
        (format!("{ccache} nvcc -x cu"), String::new()),
        ("nvcc -x cu".into(), format!("--launcher={ccache}")),
    ] {
        for answer in [1, 1, 2] {
            sandbox.write("k.cpp", format!("int main() {{ return FLT_MAX > 0 ? {answer} : 0; }}"));
            let script = format!("rm -f k.o; {compile} -c k.cpp && nvcc k.o && ./a.out");
            sandbox.tool(&format!("run {POLICY} {settings} -- sh -c")).arg(script).exits(answer);
        }
    }
}

#[test]
#[ignore = "large; make test-large runs it"]
fn what_pytorch_took_away() {
    let sandbox = Sandbox::new();
    let packages = sandbox.shell(&format!("echo {}/lib/*/site-packages", tool("torch-2.11.0").display())).ok().stdout;
    let flags = format!(
        "-I{0}/torch/include -I$CUDA_HOME/include -isystem {0}/nvidia/cu13/include -std=c++14",
        packages.trim()
    );
    let source = "#include <ATen/ATen.h>\n#include <THC/THC.h>\nextern THCState *state;
        cudaStream_t stream() { return THCState_getCurrentStream(state); }
        int size(at::Tensor tensor) {
            AT_CHECK(tensor.defined(), \"no\"); CHECK_EQ(tensor.dim(), 1);
            THCState *state = at::globalContext().lazyInitCUDA();
            THCudaFree(state, THCudaMalloc(state, THCCeilDiv(3, 2))); THCudaCheck(cudaGetLastError());
            return AT_DISPATCH_FLOATING_TYPES(tensor.type(), \"size\", [&] { return sizeof(scalar_t); });
        }";
    for (compiler, file) in [("g++", "k.cpp"), ("nvcc", "k.cu")] {
        sandbox.write(file, source);
        needs(
            &sandbox,
            &format!("{compiler} {flags} -c {file}"),
            &["AT_CHECK", "CHECK_EQ", "THC", "c++17", "dispatch-on-type"],
        );
        sandbox.line("nm -u k.o").ok().never_says(" state\n");
    }
    sandbox.write(
        "k.cpp",
        "#include <c10/cuda/CUDAException.h>\nint f() { THCudaCheck(cudaGetLastError()); return THCCeilDiv(3, 2); }",
    );
    needs(&sandbox, &format!("g++ {flags} -std=c++17 -c k.cpp"), &["THC-helpers"]);
}
