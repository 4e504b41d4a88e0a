//! The recipes of docs/build-systems.md, as they are written there.

use crate::support::{EXACT, Run, Sandbox, repository, tool};

/// The first shell block under a heading, in a copy of a sample project. It may reach the package registries.
fn recipe(sandbox: &Sandbox, heading: &str, project: &str) -> Run {
    let page = std::fs::read_to_string(repository("docs/build-systems.md")).unwrap();
    let section = page.split_once(&format!("\n### {heading}\n")).unwrap().1;
    let block = section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
    sandbox.project(project);
    let is_for_registries = |name: &str| {
        ["PIP_", "SSL_", "RUSTUP_", "CARGO_HOME", "CONDA_"].iter().any(|start| name.starts_with(start))
            || name.to_lowercase().ends_with("_proxy")
    };
    let inherited = std::env::vars().filter(|(name, _)| is_for_registries(name));
    sandbox.shell(&format!("set -e; cd {project}; {block}")).envs(inherited).env("XDG_DATA_HOME", sandbox.path("data"))
}

fn without_a_toolkit(sandbox: &Sandbox, first: &str) -> String {
    format!("{first}:{}:/usr/bin:/bin", sandbox.at("tool"))
}

#[test]
fn pip_builds_with_the_nvcc_that_the_project_pins() {
    let sandbox = Sandbox::new();
    sandbox.link(tool("venv/bin/pip"), "python/pip");
    let run = recipe(&sandbox, "pip and scikit-build-core", "scikit-build").env("HOME", std::env::home_dir().unwrap());
    run.env("PATH", without_a_toolkit(&sandbox, &sandbox.at("python"))).ok().says(&["PASS"]);
    sandbox.shell("python3 -m zipfile -e scikit-build/dist/*.whl unpacked").ok();
    assert_eq!(sandbox.images("unpacked/sample/libkernels.so"), EXACT);
}

#[test]
fn rattler_build_with_conda_forges_compiler() {
    let sandbox = Sandbox::new();
    let path = without_a_toolkit(&sandbox, tool("rattler/bin").to_str().unwrap());
    let run =
        recipe(&sandbox, "conda", "conda").env("PATH", path).env("RATTLER_CACHE_DIR", tool("rattler").join("cache"));
    run.ok().says(&["CUDAARCHS asks for that", "PASS"]);
}

#[test]
fn a_container_image_with_a_hard_coded_path() {
    let sandbox = Sandbox::new();
    sandbox.write("make/Makefile", "plain:\n\t/usr/local/cuda/bin/nvcc -arch=sm_75 ../kernels/report_arch.cu -o $@");
    let inner = recipe(&sandbox, "Container images", "make");
    let mount = "mount -t tmpfs none /usr/local && ln -s \"$0\" /usr/local/cuda && exec bash \"$@\"";
    let run = sandbox.line("unshare --map-root-user --mount sh -c").arg(mount).arg(&sandbox.toolkit.root);
    run.args(inner.0.get_args()).env("PATH", without_a_toolkit(&sandbox, "/bin")).ok().says(&["PASS"]);
    assert_eq!(sandbox.images("make/plain"), EXACT);
}

#[test]
fn cargos_cc_crate() {
    let sandbox = Sandbox::new();
    let path = format!("{}:{}", sandbox.search_path(&[]), std::env::var("PATH").unwrap());
    recipe(&sandbox, "Cargo", "cargo")
        .env("PATH", path)
        .env("HOME", std::env::home_dir().unwrap())
        .ok()
        .says(&["PASS"]);
}

#[test]
fn a_tool_that_clears_the_environment() {
    let sandbox = Sandbox::new();
    recipe(&sandbox, "Bazel and Spack", "make").ok();
    assert_eq!(sandbox.images("make/plain"), EXACT);
}
