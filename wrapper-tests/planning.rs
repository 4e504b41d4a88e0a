//! The plan, as `explain` and the shim tell it. Its rules are tested beside the code, in `src/plan/tests.rs`.

use crate::support::{POLICY, Sandbox};

#[test]
fn the_text_tells_each_target_and_the_command() {
    let ran = Sandbox::new()
        .tool(&format!("explain {POLICY} -- -c 'a b.cu' G(80,sm_80)"))
        .env("NVCC_APPEND_FLAGS", "-arch=compute_75")
        .quietly();
    let lines: Vec<_> = ran.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(
        lines[..5],
        [
            "Policy: SASS 8.0,9.0 and PTX 9.0, on-conflict=replace",
            "kept sm_80 from the command line in the policy",
            "added sm_90 from the policy in the policy",
            "dropped compute_75 from NVCC_APPEND_FLAGS not in the policy",
            "added compute_90 from the policy in the policy",
        ]
    );
    assert!(lines[5].ends_with("--generate-code=arch=compute_90,code=compute_90 -c 'a b.cu'"));
}

#[test]
fn the_error_mode_names_the_file_the_target_and_the_way_out() {
    let sandbox = Sandbox::new();
    let run = sandbox.shim("-c plain.cu -arch=sm_75").setting("ON_CONFLICT", "error");
    run.refuses(&["plain.cu", "sm_75", "command line", "[[rule]]"]);
}
