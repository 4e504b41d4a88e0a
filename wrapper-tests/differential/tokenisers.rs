//! Random text through the shim's tokenisers and nvcc's, which names the first word that it has no use for.

use fastrand::Rng;

use super::generate::pick;
use super::seeds;
use crate::support::{POLICY, Run, Sandbox};

#[test]
fn variables_and_options_files_split_as_nvcc_splits_them() {
    const PIECES: [&str; 14] = ["a", "b", "c", " ", " ", "\t", "\n", "\"", "\"", "\\", "'", "#", "[", "]"];
    let mut disagreements = Vec::new();
    for sandbox in Sandbox::each() {
        for seed in seeds(400) {
            let mut rng = Rng::with_seed(seed);
            let text: String = (0..rng.usize(1..9)).map(|_| pick(&mut rng, &PIECES)).collect();
            let in_file = rng.bool();
            // The target makes the shim unfold the file.
            sandbox.write("t.rsp", format!("-arch=sm_80 {text}"));
            let given =
                |run: Run| if in_file { run.args(["-optf", "t.rsp"]) } else { run.env("NVCC_APPEND_FLAGS", &text) };
            let direct = given(sandbox.real("")).fails().stderr;
            let shimmed = given(sandbox.bare(POLICY)).fails().stderr;
            let agrees = if shimmed.starts_with("nvcc-shim: ") { direct.contains("Stray") } else { shimmed == direct };
            if !agrees {
                disagreements.push(format!(
                    "CUDA {} {text:?}, in a file: {in_file}\n  nvcc: {direct:?}\n  shim: {shimmed:?}",
                    sandbox.toolkit.name
                ));
            }
        }
    }
    assert!(disagreements.is_empty(), "{} disagreements\n{}", disagreements.len(), disagreements.join("\n"));
}
