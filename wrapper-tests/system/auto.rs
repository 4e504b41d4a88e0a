//! `--nvcc=auto` on a machine with no toolkit, against real micromamba and pip.

use crate::support::{Run, Sandbox, tool};

/// What the clients need in order to reach this machine's package mirrors.
const NETWORK_VARIABLES: [&str; 6] = ["PIP_", "CONDA_", "MAMBA_", "SSL_", "_PROXY", "_CA_BUNDLE"];

/// A shell with g++, make and `client`, but no nvcc.
pub fn bare_machine(sandbox: &Sandbox, client: &str, script: &str) -> Run {
    let directory = sandbox.path(format!("with-{client}"));
    if !directory.exists() {
        sandbox
            .shell(&format!("mkdir {0} && ln -s /usr/bin/* {0} && rm -f {0}/{{pip*,python*}}", directory.display()))
            .ok();
        match client {
            "micromamba" => sandbox.link(which::which(client).unwrap(), directory.join(client)),
            "pip" => sandbox.link(tool("venv/bin/pip"), directory.join(client)),
            _ => {}
        }
    }
    let mut run = sandbox.shell(script).env("PATH", format!("{}:{}", sandbox.at("tool"), directory.display()));
    for (name, value) in
        std::env::vars().filter(|(name, _)| NETWORK_VARIABLES.iter().any(|part| name.to_uppercase().contains(part)))
    {
        run = run.env(&name, value);
    }
    run
}

pub fn fetched(sandbox: &Sandbox) -> Vec<String> {
    let listing = sandbox.tool("fetched --json").ok().json();
    listing["fetched"].as_array().unwrap().iter().map(|part| part["name"].as_str().unwrap().into()).collect()
}

#[test]
fn eight_first_runs_fetch_once_and_a_second_run_needs_no_client() {
    let sandbox = Sandbox::new();
    let run = "nvcc-shim run --nvcc=auto --cuda-compute-capabilities=V100,H100 --";
    let eight = format!("for n in 1 2 3 4 5 6 7 8; do {run} nvcc -fatbin plain.cu -o $n.fatbin & done; wait");
    let ran = bare_machine(&sandbox, "micromamba", &eight).ok();
    assert_eq!(ran.says(&["the policy has 7.0", "EULA"]).stderr.matches("Fetching one").count(), 1);
    assert_eq!(fetched(&sandbox), ["cuda-12.9"]);
    assert_eq!(sandbox.shell("find home/.local/share/nvcc-shim ! -type l -perm /022").ok().stdout, "");
    sandbox.tool("verify --strict --cuda-compute-capabilities=V100,H100 1.fatbin 8.fatbin").ok();

    bare_machine(&sandbox, "nothing", &format!("{run} nvcc report_arch.cu -Wno-deprecated-gpu-targets")).quietly();
    assert!(!sandbox.read("a.out").contains("/nvcc-shim/"));
    let without_auto = "nvcc-shim run --cuda-compute-capabilities=V100 -- nvcc -c plain.cu";
    bare_machine(&sandbox, "micromamba", without_auto).exits(127);

    // nvJPEG is the smallest library that has a shared object.
    sandbox.write(
        "project/main.cu",
        "#include <nvjpeg.h>\n__global__ void k(int *out) { *out = 1; }\n\
         int main() { nvjpegHandle_t h; return nvjpegCreateSimple(&h); }",
    );
    let project = "project(p CXX CUDA)\nfind_package(CUDAToolkit)\nadd_executable(p main.cu)\ntarget_link_libraries(p CUDA::nvjpeg)
        find_file(header cuda.h PATHS ${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}/targets/x86_64-linux/include NO_DEFAULT_PATH REQUIRED)";
    sandbox.write("project/CMakeLists.txt", format!("cmake_minimum_required(VERSION 3.24)\n{project}"));
    let cmake = tool("venv/bin/cmake");
    let build = format!("cd project && {run} sh -c '{0} -B build && {0} --build build'", cmake.display());
    bare_machine(&sandbox, "micromamba", &build)
        .ok()
        .says(&["Fetching nvjpeg", "links libnvjpeg.so.12 from what was fetched"]);
    sandbox.tool("verify --strict --cuda-compute-capabilities=V100,H100 project/build/p").ok();

    sandbox.tool("fetched --remove cuda-13.0").exits(2).says(&["cuda-12.9"]);
    sandbox.tool("fetched").ok().says(&["cuda-12.9", "nvjpeg-for-cuda-12.9", "MiB"]);
    sandbox.tool("fetched --remove all").ok().says(&["Nothing is fetched"]);
    assert_eq!(sandbox.shell("ls home/.local/share/nvcc-shim/fetched/.parts").ok().stdout, "");
}

#[test]
fn pip_alone_gets_cuda_13_and_a_library_that_a_build_turns_out_to_lack() {
    let sandbox = Sandbox::new();
    let run = "nvcc-shim run --nvcc=auto --cuda-compute-capabilities=9.0 --";
    bare_machine(&sandbox, "pip", &format!("{run} nvcc report_arch.cu")).ok();
    assert!(fetched(&sandbox)[0].starts_with("cuda-13."));

    // No search of the project finds a source that the build writes itself.
    let generated =
        format!("{run} sh -c 'echo \"#include <nvml.h>\" > $0.cu; nvcc -c $0.cu; s=$?; rm $0.cu; exit $s' made");
    bare_machine(&sandbox, "pip", &generated).fails().says(&["lacks that CUDA library", "--nvcc=auto"]);
    bare_machine(&sandbox, "pip", &generated).ok().says(&["Fetching nvidia-ml"]);

    let volta = "nvcc-shim run --nvcc=auto --cuda-compute-capabilities=7.0 -- true";
    bare_machine(&sandbox, "pip", volta).exits(2).says(&["needs micromamba, mamba or conda"]).never_says("pip or uv");
}

#[test]
fn pypis_cuda_13_0_finds_its_own_libraries() {
    let sandbox = Sandbox::new();
    let build = "nvcc-shim run --nvcc=auto --cuda-version=13.0 --cuda-compute-capabilities=9.0 -- nvcc report_arch.cu";
    bare_machine(&sandbox, "pip", build).ok().says(&["fetched cuda-13.0"]);
    bare_machine(&sandbox, "nothing", build).quietly();
}

#[test]
fn the_oldest_cuda_that_can_be_fetched_links_against_the_driver() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cu", "#include <cuda.h>\nint main() { return cuInit(0); }");
    let build = "nvcc-shim run --nvcc=auto --cuda-version=12.0 --cuda-compute-capabilities=7.0 -- nvcc k.cu -lcuda";
    bare_machine(&sandbox, "micromamba", build).ok().says(&["fetched cuda-12.0"]);
}

#[test]
fn a_fetch_that_fails_or_is_killed_leaves_nothing_that_counts() {
    let sandbox = Sandbox::new();
    let run = "nvcc-shim run --nvcc=auto --cuda-compute-capabilities=9.0 -- nvcc -c plain.cu";
    let parts = || sandbox.shell("ls home/.local/share/nvcc-shim/fetched/.parts | wc -l").ok().stdout;
    let offline = bare_machine(&sandbox, "pip", run).env("PIP_NO_INDEX", "1").exits(2);
    offline.says(&["could not fetch", "It said:", "No matching distribution"]);
    // A limit on the size of a file fails a write as a full disk does.
    bare_machine(&sandbox, "pip", &format!("trap '' XFSZ; ulimit -f 2000; {run}")).exits(2).says(&["File too large"]);
    assert_eq!(parts(), "0\n");

    let killed = format!("setsid {run} 2>log & until grep -q Collecting log; do sleep 0.1; done; kill -9 -$!; wait");
    bare_machine(&sandbox, "pip", &killed).run();
    assert!(fetched(&sandbox).is_empty() && parts() != "0\n");
    bare_machine(&sandbox, "pip", run).ok();
    assert_eq!(parts(), "1\n");
}

#[test]
fn a_gcc_is_fetched_if_nvcc_refuses_every_one_here() {
    let sandbox = Sandbox::new();
    sandbox.script("future/g++", "exec /usr/bin/g++ -U__GNUC__ -D__GNUC__=99 \"$@\"");
    sandbox.script("future/gcc", "exec /usr/bin/gcc -U__GNUC__ -D__GNUC__=99 \"$@\"");
    bare_machine(&sandbox, "micromamba", "rm with-micromamba/*{g++,gcc,clang}*; cp future/* with-micromamba").ok();
    let path = format!("PATH=$PATH:{}", sandbox.toolkit.root.join("bin").display());
    let build = format!("{path}; nvcc-shim run --nvcc=auto --cuda-compute-capabilities=9.0 -- nvcc report_arch.cu");
    bare_machine(&sandbox, "micromamba", &build).ok().says(&["refuses every host compiler here. Fetching GCC"]);
    assert!(!sandbox.read("a.out").contains("/nvcc-shim/"));
}

#[test]
fn demands_that_no_toolkit_meets_are_named_and_the_python_environments_nvcc_is_found() {
    let sandbox = Sandbox::new();
    let conflict = "nvcc-shim run --nvcc=auto --cuda-compute-capabilities=7.0 --cuda-version=13 -- true";
    bare_machine(&sandbox, "nothing", conflict).exits(2).says(&["the policy has 7.0", "but cuda-version is 13"]);
    let in_venv =
        bare_machine(&sandbox, "nothing", "nvcc-shim run --cuda-compute-capabilities=9.0 -- nvcc -c plain.cu");
    in_venv.env("VIRTUAL_ENV", tool("venv")).quietly();
    let none =
        bare_machine(&sandbox, "nothing", "nvcc-shim run --cuda-compute-capabilities=9.0 -- sh -c 'nvcc -c plain.cu'");
    none.fails().says(&["There is no CUDA toolkit here", "--nvcc=auto"]);
}
