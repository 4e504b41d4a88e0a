//! Under `threads=auto`, compiles wait for memory. The stand-in compiler runs for as long as a test needs.

use crate::support::{EXACT, POLICY, Run, Sandbox};

/// Runs a script in which `compile NAME` logs its start and end, and lasts until the file `NAME.go` exists.
/// `at_gate PID` and `next_in_line PID` return once that compile is waiting. Slurm allows so many megabytes.
fn with_memory(sandbox: &Sandbox, megabytes: u32, script: &str) -> Run {
    let body = "for word; do name=$word; done; case $name in --*) exit;; esac
        echo start $name >> log
        if [ -e $name.killed ]; then rm $name.killed; echo Killed >&2; exit 137; fi
        until [ -e $name.go ]; do sleep 0.01; done; echo end $name >> log";
    sandbox.script("slow/nvcc", body);
    sandbox.write("log", "");
    let functions = "compile() { exec env --default-signal bare/nvcc -c -x cu $1; }
        started() { until grep -q \"start $1\" log; do sleep 0.01; done; }
        at_gate() { until ls -l /proc/$1/fd 2>/dev/null | grep -q /gate; do sleep 0.01; done; }
        next_in_line() { until grep -qsx $1 nvcc-shim-cores-*/memory-*/gate; do sleep 0.01; done; }";
    let run =
        sandbox.shell(&format!("{functions}\n{script}\nwait; xargs < log")).env("XDG_RUNTIME_DIR", sandbox.path(""));
    let run = run.env("SLURM_MEM_PER_NODE", megabytes.to_string()).setting("NVCC", sandbox.path("slow/nvcc"));
    run.setting("THREADS", "auto").setting("CUDA_COMPUTE_CAPABILITIES", "8.0")
}

#[test]
fn two_builds_share_the_allowance_and_one_compile_always_runs() {
    let script = "(NVCC_SHIM_BUILD=one compile a) & started a; (NVCC_SHIM_BUILD=two compile b) & next_in_line $!; touch b.go; sleep 0.3; touch a.go";
    assert_eq!(with_memory(&Sandbox::new(), 1, script).ok().stdout, "start a end a start b end b\n");
}

#[test]
fn once_a_peak_is_known_compiles_run_side_by_side() {
    let script = "touch a.go; (compile a); compile b & started b; compile c & started c; touch b.go c.go";
    with_memory(&Sandbox::new(), 500, script).ok().says(&["start a end a start b start c"]);
}

#[test]
fn a_sigkill_frees_a_share_and_a_place_in_line() {
    let script = "compile a & a=$!; started a; compile b & b=$!; next_in_line $b; touch c.go; compile c & at_gate $!; kill -9 $b; wait $b; kill -9 $a";
    assert_eq!(with_memory(&Sandbox::new(), 1, script).ok().stdout, "start a start c end c\n");
}

#[test]
fn ctrl_c_ends_a_waiting_compile() {
    let script =
        "compile a & started a; compile b & b=$!; next_in_line $b; kill -INT $b; wait $b; echo $? >> log; touch a.go";
    assert_eq!(with_memory(&Sandbox::new(), 1, script).ok().stdout, "start a 130 end a\n");
}

#[test]
fn a_compile_that_is_killed_is_repeated_alone() {
    let script = "touch a.go; (compile a); compile b & started b; touch c.killed c.go; compile c & started c; at_gate $!; touch b.go";
    let ran = with_memory(&Sandbox::new(), 500, script).ok();
    ran.says(&["c ran out of memory", "start b start c end b start c end c"]);
}

#[test]
fn nobody_waits_for_a_stopped_build() {
    let script = "compile a & a=$!; started a; compile b & b=$!; next_in_line $b; kill -STOP $b $a
        touch c.go; (compile c); kill -CONT $a; touch a.go b.go; wait $a; kill -CONT $b";
    assert_eq!(with_memory(&Sandbox::new(), 1, script).ok().stdout, "start a start c end c end a start b end b\n");
}

#[test]
fn a_shim_within_a_compile_inherits_its_claim() {
    let sandbox = Sandbox::new();
    sandbox.install("--threads=auto");
    let shim = sandbox.at("shim/bin/nvcc");
    sandbox.script(
        "wrapper/nvcc",
        &format!("exec env -i PATH=$PATH XDG_RUNTIME_DIR=$XDG_RUNTIME_DIR SLURM_MEM_PER_NODE=3000 {shim} \"$@\""),
    );
    sandbox.script("host/g++", &format!("mkdir once 2>/dev/null && {shim} -c hello.cu; exec /usr/bin/g++ \"$@\""));
    let with_little_memory = |line: &str| {
        let run = sandbox.tool(&format!("run {POLICY} --threads=auto {line}"));
        run.env("SLURM_MEM_PER_NODE", "3000").env("XDG_RUNTIME_DIR", sandbox.path("")).ok()
    };
    with_little_memory("--nvcc wrapper/nvcc -- nvcc -c plain.cu");
    with_little_memory("-- nvcc -c plain.cu -ccbin host/g++");
    assert_eq!([sandbox.images("plain.o"), sandbox.images("hello.o")], [EXACT; 2]);
}

#[test]
fn the_summary_tells_of_waits_and_the_report_of_each_peak() {
    let sandbox = Sandbox::new();
    // The first compile lasts until the second is waiting.
    sandbox.script("host/g++", "touch started; until [ -e waiting ]; do sleep 0.01; done; exec /usr/bin/g++ \"$@\"");
    let build =
        "sh -c 'nvcc -c plain.cu -ccbin host/g++ & until [ -e started ]; do sleep 0.01; done; nvcc -c hello.cu &
        until grep -qsx $! nvcc-shim-cores-*/memory-*/gate; do sleep 0.01; done; touch waiting; wait'";
    let run = sandbox.under_run(build).setting("THREADS", "auto").env("SLURM_MEM_PER_NODE", "100");
    run.env("XDG_RUNTIME_DIR", sandbox.path("")).ok().says(&["1 compile waited for memory"]);
    sandbox.tool("report").ok().says(&["Peak memory:", &format!("MiB: {}", sandbox.at("hello.cu"))]);
}
