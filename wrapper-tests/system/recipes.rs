//! The recipes of docs/build-systems.md, as they are written there.

use crate::support::{EXACT, Run, Sandbox, repository, tool};

/// The first shell block under a heading, in a copy of a sample project. It may reach the package registries.
fn recipe(sandbox: &Sandbox, heading: &str, project: &str) -> Run {
    let page = std::fs::read_to_string(repository("docs/build-systems.md")).unwrap();
    let section = page.split_once(&format!("\n## {heading}\n")).unwrap().1;
    let block = section.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
    with_registries(sandbox, project, block)
}

fn with_registries(sandbox: &Sandbox, project: &str, block: &str) -> Run {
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

/// The lines of a block of the guide that start with `mark`, without it.
fn commands_of(language: &str, mark: &str) -> Vec<String> {
    let page = std::fs::read_to_string(repository("docs/guide.md")).unwrap();
    let block = page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0;
    block.lines().filter_map(|line| line.trim_start().strip_prefix(mark)).map(String::from).collect()
}

#[test]
fn the_ci_recipe_builds_with_the_nvcc_that_the_project_pins_and_fails_on_a_wrong_binary() {
    let (sandbox, steps) = (Sandbox::new(), commands_of("yaml", "- run: "));
    assert_eq!(commands_of("dockerfile", "RUN "), steps);
    sandbox.project("scikit-build");
    sandbox.shell("python3 -m venv python && cp -r \"$0\" scikit-build/wheels").arg(repository("dist")).ok();
    let run = |steps: &[String]| {
        let run =
            with_registries(&sandbox, "scikit-build", &steps.join("\n")).env("HOME", std::env::home_dir().unwrap());
        let run = run.env(
            "NVCC_SHIM_CUDA_COMPUTE_CAPABILITIES",
            &commands_of("dockerfile", "ENV NVCC_SHIM_CUDA_COMPUTE_CAPABILITIES=")[0],
        );
        run.env("PATH", format!("{}:/usr/bin:/bin", sandbox.at("python/bin")))
    };
    run(&steps).ok().says(&["PASS"]);
    sandbox.shell("python3 -m zipfile -e scikit-build/dist/*.whl unpacked").ok();
    assert_eq!(sandbox.images("unpacked/sample/libkernels.so"), EXACT);

    sandbox.fixture("-c plain.cu -arch=sm_75");
    sandbox.shell("python3 -m zipfile -c scikit-build/dist/stray-1-py3-none-any.whl plain.o").ok();
    run(&steps[steps.len() - 1..]).exits(1).says(&["FAIL"]);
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
    recipe(&sandbox, "Bazel", "make").ok();
    assert_eq!(sandbox.images("make/plain"), EXACT);
}
