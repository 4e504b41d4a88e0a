//! The cases of `--nvcc=auto` that fetch gigabytes: PyTorch, and cuBLAS.

use crate::auto::{bare_machine, fetched};
use crate::support::{Sandbox, tool};

/// Builds a wheel with the Python of `environment`, and checks that its code came from the CUDA of that PyTorch.
fn builds_a_pytorch_wheel(environment: &str, runtime: &str) {
    let sandbox = Sandbox::with_project("pytorch");
    // This header includes those of cuBLAS, cuSPARSE and cuSOLVER.
    let source = format!("#include <ATen/cuda/CUDAContext.h>\n{}", sandbox.read("pytorch/axpy.cu"));
    sandbox.write("pytorch/axpy.cu", source);
    let activate = tool(&format!("{environment}/bin/activate"));
    let run = "nvcc-shim run --strict --nvcc=auto --cuda-compute-capabilities=A100,H100 --";
    let build = format!(". {} && {run} pip wheel --no-build-isolation --no-deps -w dist ./pytorch", activate.display());
    bare_machine(&sandbox, "micromamba", &build)
        .setting("LIBRARIES", "standard,cudnn,nccl")
        .ok()
        .never_says("links lib");
    let names = fetched(&sandbox).join(" ");
    assert!(["standard", "cublas", "cusparse", "cudnn", "nccl"].iter().all(|name| !names.contains(name)), "{names}");
    sandbox.tool("verify --strict --cuda-compute-capabilities=A100,H100 dist").ok();
    sandbox.shell("readelf -d pytorch/build/lib*/axpy*.so").ok().says(&[runtime]).never_says("/nvcc-shim/");
}

#[test]
#[ignore = "large; make test-large runs it"]
fn a_pytorch_for_cuda_12_gets_cuda_12() {
    builds_a_pytorch_wheel("torch-2.8.0", "libcudart.so.12");
}

#[test]
#[ignore = "large; make test-large runs it"]
fn a_pytorch_for_cuda_13_gets_cuda_13() {
    builds_a_pytorch_wheel("torch-2.11.0", "libcudart.so.13");
}

#[test]
#[ignore = "large; make test-large runs it"]
fn a_cmake_project_for_volta_gets_cublas() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "project/main.cu",
        "#include <cublas_v2.h>\n__global__ void k(int *out) { *out = 1; }\n\
         int main() { cublasHandle_t handle; return cublasCreate(&handle); }",
    );
    sandbox.write(
        "project/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.24)\nproject(p CXX CUDA)\nfind_package(CUDAToolkit)\n\
         add_executable(p main.cu)\ntarget_link_libraries(p CUDA::cublas)",
    );
    let run = "nvcc-shim run --strict --nvcc=auto --cuda-compute-capabilities=7.0,9.0 --";
    let build =
        format!("cd project && {run} sh -c '{0} -B build && {0} --build build'", tool("venv/bin/cmake").display());
    bare_machine(&sandbox, "micromamba", &build)
        .setting("LIBRARIES", "")
        .ok()
        .says(&["libraries standard", "libcublas.so.12"]);
    sandbox.tool("verify --strict --cuda-compute-capabilities=7.0,9.0 project/build/p").ok();

    let install = "nvcc-shim install --nvcc=auto --libraries=standard --cuda-compute-capabilities=9.0 shim";
    let script = format!(
        "{install} && eval \"$(nvcc-shim env shim)\" && nvcc libraries.cu -lcublas -lcurand -lcusolver && ! ldd a.out | grep 'not found'"
    );
    bare_machine(&sandbox, "nothing", &script).ok().never_says("warning");
}
