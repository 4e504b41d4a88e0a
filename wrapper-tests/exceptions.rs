//! A record or a rule excuses its own units, and no others.

use crate::support::{GOOD, Sandbox};

#[test]
fn a_record_of_unknown_targets_excuses_no_stranger() {
    let sandbox = Sandbox::new();
    sandbox.fixture(&format!("-c report_arch.cu {GOOD}"));
    sandbox.fixture("-c plain.cu -arch=sm_75");
    sandbox.fixture("report_arch.o plain.o -Xlinker -s -o stripped");
    sandbox.shim("-ptx floor.cu -arch=sm_90").setting("JOURNAL", "new").ok();
    sandbox.write("old", r#"{"schema":1,"phase":"ptx","sources":["/k.cu"],"built":null,"exception":"one target"}"#);
    for journal in ["old", "new"] {
        sandbox.verify(&format!("--journal {journal} stripped")).exits(1).says(&["built without the shim, earlier"]);
    }
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn a_rule_with_a_directory_needs_a_path_or_a_record() {
    let sandbox = Sandbox::new();
    for (path, name) in [("third_party/x/their_kernel.cu", "theirs"), ("src/my_kernel.cu", "mine")] {
        sandbox.write(path, format!("__global__ void {name}(int *p) {{ *p = 1; }}"));
    }
    for pattern in ["third_party/**/*_kernel.cu", "third_party/**"] {
        sandbox.write("policy.toml", format!("[[rule]]\nfiles = ['{pattern}']\non-conflict = 'keep'"));
        sandbox.install("--config policy.toml --journal journal");
        sandbox.installed("-c third_party/x/their_kernel.cu -arch=sm_75").quietly();
        sandbox.fixture("-c src/my_kernel.cu -arch=sm_75");
        sandbox.installed("report_arch.cu their_kernel.o -Xlinker -s -o good").quietly();
        sandbox.installed("report_arch.cu their_kernel.o my_kernel.o -o stray").quietly();
        sandbox.verify("--strict --config policy.toml --journal journal good").ok().says(&["rule 1 allows"]);
        sandbox.verify("--config policy.toml stray").exits(1).says(&["my_kernel.cu"]);
        sandbox
            .verify("--config policy.toml --journal journal stray")
            .exits(1)
            .says(&["lacks sm_80 sm_90 (holds sm_75 compute_75)\n    stray, from my_kernel.cu"]);
    }
}

#[test]
fn a_fallback_that_leaves_a_gpu_out_is_no_excuse() {
    let sandbox = Sandbox::new();
    sandbox.install("--on-conflict try --journal journal");
    sandbox.installed("-c needs_hopper.cu -arch=sm_90").warns(&["nothing for 8.0", "needs Hopper"]);
    sandbox.installed("report_arch.cu needs_hopper.o -Xlinker -s -o program.out").quietly();
    sandbox.verify("--journal journal program.out").ok().says(&["warn: has no code for 8.0"]);
    sandbox.verify("--strict --journal journal program.out").exits(1);
    sandbox.tool("report journal").ok().says(&["needs Hopper"]);
}
