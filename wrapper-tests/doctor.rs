use crate::support::{POLICY, Sandbox};

#[test]
fn doctor_shows_each_origin_and_each_bypass() {
    let sandbox = Sandbox::new();
    sandbox.write("policy.toml", "\non-conflict = 'try'");
    let run = sandbox
        .tool("doctor --config policy.toml --cudart=shared")
        .setting("CUDA_COMPUTE_CAPABILITIES", "7.0")
        .env("PATH", sandbox.search_path(&["bare"]));
    let ran = run.env("CMAKE_PREFIX_PATH", &sandbox.toolkit.root).env("NVCC_APPEND_FLAGS", "\"stray").exits(1);
    ran.says(&[
        "policy.toml, line 2",
        "--cudart",
        "NVCC_SHIM_CUDA_COMPUTE_CAPABILITIES",
        "bare shim",
        "CMake (by CMAKE_PREFIX_PATH)",
        "cannot build 7.0",
        "stray",
        "nvcc-shim run",
    ]);
    let json = sandbox.tool("doctor --json --config policy.toml").exits(1).json();
    assert_eq!(json["settings"], serde_json::json!({"on-conflict": {"value": "try", "origin": "policy.toml, line 2"}}));
    sandbox
        .tool("doctor")
        .setting("JURNAL", "x")
        .exits(1)
        .says(&["did you mean NVCC_SHIM_JOURNAL", "no targets are set"]);
}

#[test]
fn under_run_there_is_nothing_to_fix() {
    let sandbox = Sandbox::new();
    let ran = sandbox
        .tool(&format!("run --quiet {POLICY} -- nvcc-shim doctor"))
        .env("CMAKE_PREFIX_PATH", &sandbox.toolkit.root)
        .quietly();
    let ran = ran.says(&["No problems", "installed in", "every build"]);
    assert_eq!(ran.stdout.matches("shim: SASS 8.0,9.0 and PTX 9.0").count(), 1);
}

#[test]
fn a_refused_host_compiler_is_a_problem_and_another_is_named() {
    let sandbox = Sandbox::new();
    sandbox.script("future/gcc", "exec /usr/bin/gcc -U__GNUC__ -D__GNUC__=99 \"$@\"");
    let run = sandbox.under_run("nvcc-shim doctor").env("PATH", sandbox.search_path(&["future"]));
    run.exits(1).says(&["unsupported GNU version! gcc versions later than", "It builds with --host-compiler=/"]);
}

#[test]
fn auto_outside_a_run_is_judged_for_the_run_to_come() {
    let ran = Sandbox::new().tool("doctor --nvcc=auto --cuda-compute-capabilities=9.0").ok();
    ran.says(&["No shim is active here", "No problems."]).never_says("NO ").never_says("no nvcc");
}
