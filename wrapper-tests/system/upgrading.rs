//! What earlier releases stored opens with this one. The old programs are built from the repository's history.

use crate::support::{EXACT, POLICY, Run, Sandbox, tool, words};

const RULES: &str = "min-driver = '700.1'\n[[rule]]\nfiles = ['hopper_*.cu']\non-conflict = 'keep'";

fn released(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.command(tool("released/bin/nvcc-shim")).args(words(line))
}

#[test]
fn an_installed_directory_opens_and_can_be_installed_over() {
    let sandbox = Sandbox::new();
    sandbox.write("policy.toml", RULES);
    for mode in ["replace", "narrow", "merge", "keep", "try", "error", "force"] {
        released(&sandbox, &format!("install {POLICY} --config policy.toml --on-conflict {mode} shim")).ok();
        let active = |line: &str| sandbox.shell(&format!("eval \"$(nvcc-shim env shim)\"; nvcc-shim {line}")).ok();
        active("doctor").says(&["installed in", "700.01", "**/hopper_*.cu", "No problems"]);
        active("explain -- -c k.cu").says(&[&format!("SASS 8.0,9.0 and PTX 9.0, on-conflict={mode}")]);
    }
    sandbox.install("");
    sandbox.installed("-c plain.cu -arch=sm_75").quietly();
    assert_eq!(sandbox.images("plain.o"), EXACT);
}

#[test]
fn a_journal_still_reports_and_excuses() {
    let sandbox = Sandbox::new();
    let build = "nvcc -c hopper_bare.cu -arch=sm_90a && nvcc report_arch.cu hopper_bare.o -o program.out";
    released(&sandbox, &format!("run {POLICY} --journal journal -- sh -c '{build}'")).ok();
    let (old, new) = (released(&sandbox, "report --json journal").ok(), sandbox.tool("report --json journal").ok());
    for (field, value) in old.json().as_object().unwrap() {
        assert_eq!(&new.json()[field], value, "{field}");
    }
    sandbox.verify("--strict program.out").exits(1);
    sandbox.verify("--strict --journal journal program.out").ok().says(&["the journal records"]);
}

#[test]
fn the_directories_and_journals_of_later_releases_open() {
    for release in ["0.2", "0.3", "0.4"] {
        let sandbox = Sandbox::new();
        let old = |line: &str| sandbox.command(tool(&format!("released-{release}/bin/nvcc-shim"))).args(words(line));
        sandbox.write("policy.toml", RULES);
        old(&format!("install {POLICY} --config policy.toml --on-conflict try shim")).ok();
        let explained = sandbox.shell("eval \"$(nvcc-shim env shim)\"; nvcc-shim explain -- -c k.cu").ok();
        explained.says(&["SASS 8.0,9.0 and PTX 9.0, on-conflict=try"]);

        old(&format!("run {POLICY} --journal journal -- nvcc -c hopper_bare.cu -arch=sm_90a")).ok();
        for report in ["report", "report journal"] {
            sandbox.tool(report).ok().says(&["1 call", "hopper_bare.cu"]);
        }
        sandbox.verify("--strict --journal journal hopper_bare.o").exits(1).says(&["sm_90a, as the journal records"]);
    }
}
