//! The data directory is private, and `prune` frees it. system/data_directory.rs has the cases with a fetched toolkit.

use crate::support::{POLICY, Sandbox};

const DATA: &str = "home/.local/share/nvcc-shim";

fn shims(sandbox: &Sandbox) -> usize {
    sandbox.line(&format!("ls {DATA}/shims")).ok().stdout.lines().count()
}

#[test]
fn nobody_else_can_read_it_and_it_holds_no_argument() {
    let sandbox = Sandbox::new();
    sandbox.shell(&format!("mkdir -p -m 755 {DATA} {DATA}/runs")).ok();
    sandbox.under_run("env TOKEN=hunter2 true https://user:hunter2@host").ok();
    assert_eq!(sandbox.line(&format!("stat -c %a {DATA} {DATA}/runs")).ok().stdout, "700\n700\n");
    sandbox.line(&format!("grep -r hunter2 {DATA}")).exits(1);
    sandbox.tool("report").ok().says(&["The run of env in"]).never_says("hunter2");
}

#[test]
fn prune_removes_only_what_is_old_and_says_what_that_freed() {
    let sandbox = Sandbox::new();
    let old = sandbox.tool("run -q --cuda-compute-capabilities=8.6 -- printenv CUDACXX").ok().stdout;
    sandbox.shell(&format!("find {DATA} -exec touch -h -d '100 days ago' {{}} +")).ok();
    sandbox.under_run("true").ok();
    sandbox.tool("prune --days 101").ok().says(&["Nothing to remove"]);
    sandbox.tool("prune --dry-run").ok().says(&["shims/", "Would free", "MiB"]).never_says("mirrors/");
    assert_eq!(shims(&sandbox), 2);
    sandbox.tool("prune").ok().says(&["Freed", "MiB"]);
    assert!(shims(&sandbox) == 1 && !sandbox.path(old.trim()).exists());
    sandbox.tool("prune --days 0").ok().says(&["shims/", "mirrors/", "runs/"]);
    assert_eq!(shims(&sandbox), 0);
}

#[test]
fn prune_keeps_what_a_running_build_uses() {
    let sandbox = Sandbox::new();
    for quiet in ["", "--quiet"] {
        let build = "nvcc-shim prune --days 0 && nvcc -c plain.cu && test -e $CUDA_HOME/include/cuda.h";
        sandbox.tool(&format!("run {quiet} {POLICY} -- sh -c")).arg(build).ok().never_says("incomplete");
    }
    // A configured tree calls its shim outside any run.
    let shim = sandbox.under_run("printenv CUDACXX").ok().stdout;
    sandbox.script("host/g++", "mkdir once 2>/dev/null && nvcc-shim prune --days 0 > pruned; exec /usr/bin/g++ \"$@\"");
    sandbox.line(&format!("{shim} -c plain.cu -ccbin host/g++")).ok();
    assert!(sandbox.read("pruned").contains("runs/") && !sandbox.read("pruned").contains("mirrors/"));
    assert_eq!(shims(&sandbox), 1);
}

#[test]
fn without_locks_runs_work_and_prune_keeps_a_week() {
    let sandbox = Sandbox::new();
    sandbox.build_without_locks();
    sandbox
        .line(&format!("without-locks nvcc-shim run --strict {POLICY} --threads=auto -- nvcc -c plain.cu"))
        .quietly();
    sandbox.line("without-locks nvcc-shim report").ok().says(&["1 call"]);
    sandbox.line("without-locks nvcc-shim prune --days 0").ok().says(&["no locks", "7 days", "Nothing to remove"]);
}
