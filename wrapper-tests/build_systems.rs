//! Real build tools on projects that hard-code wrong targets.

use crate::support::{EXACT, Sandbox};

fn cmake_under_run(generator: &str) {
    let sandbox = Sandbox::with_project("cmake");
    // 52 is a target that the toolkit has dropped.
    let configure = format!(
        "cmake -S cmake -B build -G {generator} -DHARD_CODED=52 -DCASES=plain;separable;ptx;probe -DCMAKE_NINJA_FORCE_RESPONSE_FILE=ON"
    );
    let ran = sandbox.under_run(&configure).env("CMAKE_PREFIX_PATH", &sandbox.toolkit.root).ok();
    ran.says(&["HAS_SM_999 - Failed", "HAS_SM_86 - Success"]);
    sandbox.cmake_build().ok().never_says("nvcc-shim:");
    assert_eq!([sandbox.images("build/plain"), sandbox.images("build/separable")], [EXACT, "sm_80 sm_90"]);
    sandbox.verify("--strict --strict-ptx build/plain build/separable").ok();
    sandbox.shell("cat $(find build -name plain.ptx)").ok().says(&[".target sm_80"]);
    assert_ne!(sandbox.line("grep -rl -e --options-file build").ok().stdout, "", "no response file was used");
}

#[test]
fn cmake_with_ninja_configured_under_run_builds_the_policy_later() {
    cmake_under_run("Ninja");
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn cmake_with_makefiles_configured_under_run_builds_the_policy_later() {
    cmake_under_run("'Unix Makefiles'");
}

#[test]
fn meson() {
    let sandbox = Sandbox::with_project("meson");
    sandbox.under_run("meson setup --buildtype=release build meson").ok();
    sandbox.under_run("ninja -C build").ok().never_says("nvcc-shim:");
    assert_eq!(sandbox.images("build/plain"), EXACT);
}

#[test]
fn a_makefile_that_calls_nvcc_under_cuda_home() {
    let sandbox = Sandbox::with_project("make");
    sandbox
        .under_run("make -f make/Makefile")
        .env("CUDA_HOME", &sandbox.toolkit.root)
        .env("XDG_DATA_HOME", sandbox.path("my data"))
        .warns(&["a space"]);
    assert_eq!(sandbox.images("plain"), EXACT);
}

#[test]
fn findcudatoolkit_finds_the_runtime_of_pypis_toolkit() {
    for nvcc in ["", "auto"] {
        let sandbox = Sandbox::new();
        let project = "project(p CXX CUDA)\nfind_package(CUDAToolkit REQUIRED)\nadd_executable(p report_arch.cu)\n\
                       target_link_libraries(p CUDA::cudart)";
        sandbox.write("CMakeLists.txt", format!("cmake_minimum_required(VERSION 3.24)\n{project}"));
        let build = sandbox.under_run("sh -c 'cmake -B b && cmake --build b'");
        build.setting("NVCC", nvcc).setting("LIBRARIES", "none").ok();
        sandbox.verify("--strict b/p").ok();
    }
}
