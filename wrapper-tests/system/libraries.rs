//! A completed toolkit: its libraries, in the usual places. nvJPEG stands for them all, as it is the smallest.

use crate::auto::{bare_machine, fetched};
use crate::support::{Sandbox, Toolkit, tool};

const AUTO: &str = "--nvcc=auto --cuda-compute-capabilities=7.0,9.0";
/// It needs no GPU to run.
const USES_NVJPEG: &str = "#include <cstdio>\n#include <nvjpeg.h>\n\
    int main() { int major = 0; nvjpegGetProperty(MAJOR_VERSION, &major); printf(\"nvJPEG %d\\n\", major); }\n";

#[test]
fn every_kind_of_build_finds_a_fetched_library_and_its_result_runs() {
    let sandbox = Sandbox::with(Toolkit::named("12.9"));
    sandbox.write("main.cu", format!("__global__ void k(int *out) {{ *out = 1; }}\n{USES_NVJPEG}"));
    sandbox.write("main.cpp", USES_NVJPEG);
    let under_run = |libraries: &str, script: &str| {
        bare_machine(
            &sandbox,
            "micromamba",
            &format!("nvcc-shim run {AUTO} --libraries={libraries} -- sh -c '{script}'"),
        )
    };
    let ran = under_run("nvjpeg,nvml", "nvcc main.cu -lnvjpeg -lnvidia-ml && ./a.out").ok();
    ran.says(&["(about 4 MB)", "nvJPEG 12", "links libnvjpeg.so.12", "conda-forge cuda-version=12.9 libnvjpeg"]);
    under_run("nvjpeg", "g++ main.cpp -I/usr/local/absent/include -lnvjpeg && ./a.out").ok().says(&["nvJPEG 12"]);

    let header = "find_file(header cuda.h PATHS ${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}/targets/x86_64-linux/include NO_DEFAULT_PATH REQUIRED)";
    let projects = [
        format!("project(p CXX CUDA)\nfind_package(CUDAToolkit)\nadd_executable(p main.cu)\ntarget_link_libraries(p CUDA::nvjpeg)\n{header}"),
        "project(p CXX)\nfind_package(CUDA)\ncuda_add_executable(p main.cu)\nfind_cuda_helper_libs(nvjpeg)\ntarget_link_libraries(p ${CUDA_nvjpeg_LIBRARY})".into(),
    ];
    let cmake = tool("venv/bin/cmake");
    for project in projects {
        sandbox.write("CMakeLists.txt", format!("cmake_minimum_required(VERSION 3.24)\n{project}"));
        let build = format!("{0} --fresh -B build && {0} --build build && build/p", cmake.display());
        under_run("nvjpeg", &build).ok().says(&["nvJPEG 12"]).never_says("fetching");
        sandbox.tool("verify --strict --cuda-compute-capabilities=7.0,9.0 build/p").ok();
    }

    // The advice works, whoever links, and only what is new is fetched.
    for link in ["nvcc main.cu -lnvjpeg_static", "g++ main.cpp -lnvjpeg_static -lcudart"] {
        under_run("nvjpeg", link).fails().says(&["lacks that CUDA library", "--libraries=standard,nvjpeg_static"]);
    }
    under_run("nvjpeg_static", "nvcc main.cu -lnvjpeg_static -lculibos").ok();
    assert_eq!(fetched(&sandbox), ["cuda-12.9", "nvjpeg+nvml-for-cuda-12.9", "nvjpeg_static-for-cuda-12.9"]);
    assert_eq!(sandbox.shell("find home -type f -name 'libnvjpeg.so.*' | wc -l").ok().stdout, "1\n");

    let installed = format!("nvcc-shim install {AUTO} --libraries=nvjpeg shim && eval \"$(nvcc-shim env shim)\"");
    let script = format!("{installed} && nvcc main.cu -lnvjpeg && ./a.out && g++ main.cpp -lnvjpeg && ./a.out");
    assert_eq!(bare_machine(&sandbox, "nothing", &script).ok().stdout.matches("nvJPEG 12").count(), 2);
}

#[test]
fn a_program_links_a_library_that_needs_the_driver_and_never_loads_the_stub() {
    let sandbox = Sandbox::with(Toolkit::named("12.9"));
    sandbox.write("inner.cpp", "#include <cuda.h>\nint start() { return cuInit(0); }");
    sandbox.write("main.cpp", "int start();\nint main() { return start(); }");
    let script = "g++ -shared -fPIC inner.cpp -lcuda -o libinner.so && g++ main.cpp ./libinner.so && nvcc main.cpp -L. -linner \
                  && ! ldd libinner.so | grep libcuda | grep -e stubs -e nvcc-shim";
    sandbox.tool(&format!("run {AUTO} --libraries=none -- sh -c")).arg(script).ok();
}

#[test]
fn the_host_compiler_finds_thrust_after_the_builds_own_directories() {
    let sandbox = Sandbox::new();
    sandbox.write("own/cuda_fp16.h", "#define IS_THE_BUILDS_OWN");
    sandbox.write(
        "k.cpp",
        "#include <cuda_runtime.h>\n#include <thrust/version.h>\n#include <cuda_fp16.h>\nIS_THE_BUILDS_OWN",
    );
    for flags in ["-Iown", "-isystem own"] {
        sandbox
            .tool(&format!("run --nvcc=auto --libraries=none --cuda-compute-capabilities=9.0 -- g++ -c k.cpp {flags}"))
            .ok();
    }
}

#[test]
fn pytorchs_libraries_win_and_are_not_fetched() {
    let sandbox = Sandbox::with(Toolkit::named("12.9"));
    let packages = sandbox.environment_with_pytorch("env", "2.8.0", "'12.8'");
    for file in ["cudnn/include/cudnn.h", "cublas/include/cublas_v2.h", "cuda_nvrtc/include/nvrtc.h"] {
        sandbox.write(format!("{packages}/nvidia/{file}"), "#define IS_PYTORCHS");
    }
    sandbox.write(format!("{packages}/nvidia/cuda_runtime/include/cuda_runtime.h"), "#error of another version");
    sandbox.write(format!("{packages}/nvidia/cuda_runtime/lib/libcudart.so.12"), "");
    sandbox.write("k.cu", "#include <cudnn.h>\nIS_PYTORCHS");
    let run = sandbox.tool(&format!("run {AUTO} --libraries=cudnn -- sh -c"));
    let run =
        run.arg("nvcc -c k.cu && readlink -f $CUDA_HOME/lib64/libcudart.so").env("VIRTUAL_ENV", sandbox.path("env"));
    run.ok().says(&["nvidia/cuda_runtime/lib/libcudart.so.12"]).never_says("fetch");

    for compiler in ["nvcc -x cu", "g++ -x c++"] {
        let without =
            sandbox.tool(&format!("run {AUTO} --libraries=none -- sh -c 'cp k.cu k.cpp; {compiler} -c k.cpp'"));
        without.fails().says(&["--libraries=standard,cudnn"]);
    }
}

#[test]
fn a_toolkit_without_cccl_is_named_and_completed() {
    let sandbox = Sandbox::with(Toolkit::named("12.9"));
    let root = sandbox.toolkit.root.display();
    sandbox.shell(&format!("cp -a {root} cuda && rm -r cuda/targets/*/include/{{thrust,cub,cuda,nv}}")).ok();
    sandbox.write("k.cu", "#include <cuda_fp16.h>\n#include <thrust/version.h>");
    let with_it =
        |line: &str| bare_machine(&sandbox, "micromamba", &format!("PATH=$PWD/cuda/bin:$PATH nvcc-shim {line}"));
    with_it("doctor --cuda-compute-capabilities=9.0").exits(1).says(&["the toolkit lacks cccl"]);
    with_it("run --cuda-compute-capabilities=9.0 -- nvcc -c k.cu").fails().says(&["lacks that CUDA library"]);
    with_it(&format!("run {AUTO} -- nvcc -c k.cu")).ok();
    assert_eq!(fetched(&sandbox), ["cccl-for-cuda-12.9"]);
}

#[test]
fn doctor_names_a_cuda_home_that_misleads_and_auto_gets_past_it() {
    let sandbox = Sandbox::new();
    sandbox.environment_with_pytorch("env", "2.11.0", "'13.0'");
    let other = Toolkit::named("12.9").root.display().to_string();
    for (home, problems) in [
        (format!(":{other}"), &["which has no bin/nvcc"][..]),
        (other, &["CUDA_HOME leads to CUDA 12.9", "PyTorch is for CUDA 13.0, and nvcc is CUDA 12.9, by CUDA_HOME"]),
    ] {
        let with_home = |line: &str| sandbox.tool(line).env("CUDA_HOME", &home).env("VIRTUAL_ENV", sandbox.path("env"));
        with_home("doctor --cuda-compute-capabilities=9.0").exits(1).says(problems);
        let build =
            "run --nvcc=auto --libraries=none --cuda-compute-capabilities=9.0 -- sh -c '$CUDA_HOME/bin/nvcc --version'";
        with_home(build).ok().says(&["release 13"]);
    }
}
