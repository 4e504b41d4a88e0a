//! `--nvcc=auto` on a machine with no toolkit, against real micromamba and pip.

use crate::support::{Run, Sandbox, tool};

/// What the clients need in order to reach this machine's package mirrors.
const NETWORK_VARIABLES: [&str; 6] = ["PIP_", "CONDA_", "MAMBA_", "SSL_", "_PROXY", "_CA_BUNDLE"];

/// A shell with g++, make and `client`, but no nvcc. It fetches no library that the test does not name.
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
    run.setting("LIBRARIES", "none")
}

pub fn fetched(sandbox: &Sandbox) -> Vec<String> {
    let listing = sandbox.tool("fetched --json").ok().json();
    listing["fetched"].as_array().unwrap().iter().map(|part| part["name"].as_str().unwrap().into()).collect()
}

#[test]
fn eight_first_runs_fetch_once_and_a_second_run_needs_no_client() {
    let sandbox = Sandbox::new();
    let run = "nvcc-shim run --nvcc=auto --cuda-compute-capabilities=H100 --";
    let eight = format!("for n in 1 2 3 4 5 6 7 8; do {run} nvcc -fatbin plain.cu -o $n.fatbin & done; wait");
    let ran = bare_machine(&sandbox, "micromamba", &eight).ok();
    ran.says(&["the policy has 9.0", "about 97 MB", "EULA", "needs driver 525"]);
    assert_eq!(ran.stderr.lines().filter(|line| !line.contains("waiting for another run")).count(), 2, "{ran}");
    assert_eq!(
        sandbox.shell("cd home; find . -maxdepth 3 -mindepth 1").ok().stdout,
        "./.local\n./.local/share\n./.local/share/nvcc-shim\n"
    );
    assert_eq!(fetched(&sandbox), ["cuda-12.9"]);
    assert_eq!(sandbox.shell("find home/.local/share/nvcc-shim ! -type l -perm /022").ok().stdout, "");
    sandbox.tool("verify --strict --cuda-compute-capabilities=H100 1.fatbin 8.fatbin").ok();

    bare_machine(&sandbox, "nothing", &format!("{run} nvcc report_arch.cu -Wno-deprecated-gpu-targets")).quietly();
    assert!(!sandbox.read("a.out").contains("/nvcc-shim/"));
    let without_auto = "nvcc-shim run --cuda-compute-capabilities=V100 -- nvcc -c plain.cu";
    bare_machine(&sandbox, "micromamba", without_auto).exits(127);

    sandbox.tool("fetched --remove cuda-13.0").exits(2).says(&["cuda-12.9"]);
    sandbox.tool("fetched").ok().says(&["cuda-12.9", "MiB"]);
    sandbox.tool("fetched --remove all").ok().says(&["Nothing is fetched"]);
    assert_eq!(sandbox.shell("ls home/.local/share/nvcc-shim/fetched/.parts").ok().stdout, "");
}

#[test]
fn pip_alone_gets_cuda_13_whatever_its_other_settings_are() {
    let sandbox = Sandbox::new();
    sandbox.write("home/.config/pip/pip.conf", "[install]\nprefix = /nowhere\nrequire-hashes = true\n");
    sandbox.write("k.cu", "#include <cuda.h>\n#include <nvml.h>\nint main() { return cuInit(0) + nvmlInit(); }");
    let run =
        "nvcc-shim run --nvcc=auto --libraries=nvml --cuda-compute-capabilities=9.0 -- nvcc k.cu -lcuda -lnvidia-ml";
    let settings = ["PIP_USER", "PIP_PREFIX", "PIP_REQUIRE_VIRTUALENV", "PIP_REQUIRE_HASHES", "PIP_NO_DEPS"];
    bare_machine(&sandbox, "pip", run).envs(settings.map(|name| (name, "1"))).ok().says(&["needs driver 580"]);
    assert!(fetched(&sandbox)[0].starts_with("cuda-13.") && !sandbox.path("home/.cache").exists());
    sandbox.line("readelf -d a.out").ok().says(&["libcuda.so.1", "libnvidia-ml.so.1"]);

    // Its network settings hold.
    sandbox.write("home/.config/pip/pip.conf", "[global]\nno-index = true\n");
    let without = bare_machine(&sandbox, "pip", &run.replace("=nvml", "=nvml,nvjpeg")).ok();
    without.says(&["goes on without some libraries", "No matching distribution"]);

    let volta = "nvcc-shim run --nvcc=auto --cuda-compute-capabilities=7.0 -- true";
    bare_machine(&sandbox, "pip", volta).exits(2).says(&["needs micromamba, mamba or conda"]).never_says("pip or uv");
}

#[test]
fn of_the_users_conda_settings_only_the_mirror_counts() {
    let sandbox = Sandbox::new();
    let as_a_function = |script: &str| {
        let run = bare_machine(&sandbox, "nothing", script).env("MAMBA_EXE", which::which("micromamba").unwrap());
        // As on a machine with an old driver.
        run.env("CONDA_OVERRIDE_CUDA", "11.0")
    };
    let build = "nvcc-shim run --nvcc=auto --cuda-compute-capabilities=9.0 -- nvcc -c plain.cu";
    sandbox.write("home/.condarc", format!("channels: [file://{}]", sandbox.at("mirror/conda-forge")));
    as_a_function(build).exits(2).says(&["mirror/conda-forge"]);
    let settings =
        "always_softlink: true\npinned_packages: [cuda-version=11.8]\ncreate_default_packages: [no-such-package]";
    sandbox.write("home/.condarc", settings);
    as_a_function(build).ok();
    assert!(sandbox.path("home/.condarc").exists() && !sandbox.path("home/.conda").exists());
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

    let killed = format!(
        "setsid {run} 2>log & until ls home/.local/share/nvcc-shim/fetched/.parts/*/prefix; do sleep 0.1; done; kill -9 -$!; wait"
    );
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
    bare_machine(&sandbox, "micromamba", &build).ok().says(&["fetching GCC", "nvcc works with no host compiler here"]);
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
    none.fails().says(&["only a hint", "--nvcc=auto"]);
    let without_toolkit =
        |command| bare_machine(&sandbox, "nothing", &format!("nvcc-shim run --gpus=9.0 -- {command}"));
    without_toolkit("nvcc -c plain.cu").exits(127).says(&["There is no CUDA toolkit here", "--nvcc=auto"]);
    sandbox.write("typo.c", "int main() { typo }");
    for unrelated in ["gcc typo.c", "make"] {
        without_toolkit(unrelated).fails().never_says("nvcc-shim");
    }
}
