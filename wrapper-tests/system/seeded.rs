//! Generated sources and policies, through real compiles.

use fastrand::Rng;

use crate::support::{POLICY, PROGRAM, Sandbox, repository};

#[test]
fn what_works_with_plain_nvcc_works_under_the_shim() {
    Sandbox::new()
        .command("python3")
        .arg("-B")
        .arg(repository("wrapper-tests/promise/check.py"))
        .args([PROGRAM, "22..34"])
        .ok();
}

#[test]
fn whatever_replace_builds_for_a_plain_request_passes() {
    const TARGETS: [&str; 9] = ["75", "80", "86", "90", "90a", "100", "100f", "103", "120a"];
    let sandbox = Sandbox::new();
    for seed in 0..16 {
        let mut rng = Rng::with_seed(seed);
        let mut some =
            |most| (0..rng.usize(1..=most)).map(|_| TARGETS[rng.usize(..TARGETS.len())]).collect::<Vec<_>>().join(",");
        let (sass, listed) = (some(3), some(1));
        let policy = format!(
            "--cuda-compute-capabilities={sass} --cuda-ptx-architectures={}",
            ["none", "highest", &listed][rng.usize(..3)]
        );
        let request =
            ["", "-arch=sm_52", "-arch=all", "G(80,sm_90)", "-arch=compute_86", "G(120,[sm_120,compute_120])"]
                [rng.usize(..6)];
        let phase = ["-c", "-dc", "-fatbin", "-dc -dlto", "-lib", "-shared -Xcompiler -fPIC -rdc=true"][rng.usize(..6)];
        sandbox.bare(&format!("{policy} {phase} {request} plain.cu -o {seed}.out")).quietly();
        sandbox.tool(&format!("verify --strict --strict-ptx {policy} {seed}.out")).ok();
        sandbox.tool(&format!("verify {POLICY} --cuda-compute-capabilities=8.9 {seed}.out")).exits(1);
    }
}
