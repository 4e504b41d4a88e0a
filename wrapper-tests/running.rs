//! `run` has the last word, and is otherwise as if it were not there.

use std::os::unix::process::ExitStatusExt;

use crate::support::{POLICY, PROGRAM, Sandbox, repository};

#[test]
fn the_summary_survives_a_build_that_hides_its_output_and_fits_ten_lines() {
    let sandbox = Sandbox::new();
    let build = "exec 2>/dev/null; for n in 1 2 3 4 5 6; do cp hopper_bare.cu h$n.cu; nvcc --dryrun -c h$n.cu -arch=sm_90a; done; \
                 nvcc -c guarded.cu '-DGUARD=__CUDA_ARCH__>=890' -arch=sm_89; exit 3";
    sandbox.script("build", build);
    let ran = sandbox.under_run("./build").exits(3);
    ran.says(&[
        "Empty kernels, 1 file",
        "Not the policy's targets, 6 files: h1.cu",
        "Below the build's lowest target",
        "--on-conflict=narrow",
    ]);
    assert!(ran.stderr.lines().count() <= 10, "{ran}");
    sandbox.tool("report").ok().says(&["7 calls", "h6.cu"]);
    assert_eq!(sandbox.tool("run --quiet --cuda-compute-capabilities=8.0 -- ./build").exits(3).stderr, "");
}

#[test]
fn a_run_without_a_call_says_so_and_old_runs_are_pruned() {
    let sandbox = Sandbox::new();
    sandbox.tool("report").refuses(&["no nvcc-shim run yet"]);
    sandbox.under_run("nvcc --version").ok().says(&["no nvcc compile or link was seen"]);
    (0..25).for_each(|_| drop(sandbox.under_run("true").ok()));
    sandbox.tool("report").ok().says(&["0 calls"]);
    assert_eq!(sandbox.line("ls home/.local/share/nvcc-shim/runs").ok().stdout.lines().count(), 20);
}

#[test]
fn report_takes_the_run_that_ended_last_and_says_which() {
    let sandbox = Sandbox::new();
    let script = "mkfifo started done; run='nvcc-shim run --cuda-compute-capabilities=8.0 --'
        $run sh -c 'echo > started; cat done' & cat started
        $run true; nvcc-shim report > between; echo > done; wait; nvcc-shim report";
    sandbox.shell(script).ok().says(&[&format!("The run of sh in {}", sandbox.at(""))]);
    assert!(sandbox.read("between").contains("The run of true in"));
}

#[test]
fn a_journal_with_a_gap_makes_the_summary_incomplete() {
    let sandbox = Sandbox::new();
    for (build, why) in [
        ("rm $NVCC_SHIM_RUN_JOURNALS; nvcc --dryrun -c plain.cu", "removed"),
        ("ulimit -f 0; nvcc --dryrun -c plain.cu; true", "File too large"),
    ] {
        sandbox
            .under_run(&format!("sh -c '{build}'"))
            .ok()
            .says(&["summary is incomplete", why])
            .never_says("was seen");
        sandbox.tool(&format!("run --strict {POLICY} -- sh -c '{build}'")).exits(1);
    }
}

#[test]
fn strict_fails_a_file_that_got_nothing_for_a_gpu_unless_a_rule_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "policy.toml",
        "[[rule]]\nfiles = ['hopper_*']\ncuda-compute-capabilities = '9.0a'\ncuda-ptx-architectures = 'none'",
    );
    let strict = |options: &str, then: &str| {
        sandbox.tool(&format!(
            "run --strict {POLICY} {options} -- sh -c 'nvcc --dryrun -c hopper_bare.cu -arch=sm_90a; {then}'"
        ))
    };
    strict("--quiet", "true").exits(1).says(&["nothing for 8.0", "fails --strict"]);
    strict("", "exit 7").exits(7);
    strict("--config policy.toml", "true").ok();
}

#[test]
fn the_commands_death_is_runs_own() {
    let sandbox = Sandbox::new();
    for signal in [9, 11, 15, 40] {
        assert_eq!(sandbox.under_run(&format!("sh -c 'kill -{signal} $$'")).run().status.signal(), Some(signal));
    }
}

#[test]
fn signals_the_terminal_and_job_control_are_as_in_a_direct_call() {
    Sandbox::new().command("python3").arg(repository("wrapper-tests/support/terminal.py")).arg(PROGRAM).ok();
}

#[test]
fn run_reuses_its_directory_without_asking_nvcc() {
    let sandbox = Sandbox::new();
    let recorder = sandbox.recorder();
    let directory = |settings: &str| {
        sandbox
            .tool(&format!("run --quiet --nvcc {recorder} --cuda-compute-capabilities={settings} -- printenv CUDACXX"))
            .quietly()
            .stdout
    };
    let first = directory("8.0,9.0");
    assert!(first.starts_with(&sandbox.at("home/.local/share/nvcc-shim")));
    std::fs::remove_file(sandbox.path("argv")).unwrap();
    assert_eq!(directory("sm_90,sm_80"), first);
    assert!(!sandbox.path("argv").exists());
    assert_ne!(directory("8.0"), first);

    sandbox.under_run("sh -c 'exit 7'").exits(7);
    sandbox.under_run("no-such-build").exits(127).says(&["no-such-build"]);
    sandbox.under_run("nvcc-shim explain -- -c k.cu").ok().says(&["SASS 8.0,9.0 and PTX 9.0"]);
    sandbox
        .under_run("nvcc-shim run --cuda-compute-capabilities=8.6 -- nvcc --dryrun -c plain.cu")
        .ok()
        .says(&["sm_86"])
        .never_says("compute_90")
        .never_says("nvcc-shim:");
    sandbox.line("chmod o+w home/.local/share/nvcc-shim").ok();
    sandbox.under_run("true").refuses(&["others can write", "chmod"]);
}

#[test]
fn a_command_starts_as_it_does_under_env() {
    let sandbox = Sandbox::new();
    sandbox.program("build.sh", "echo \"ran $1\"");
    sandbox.write("tool/plain.sh", "echo no");
    for quiet in ["", "--quiet"] {
        let run = |line: &str| sandbox.tool(&format!("run {quiet} --cuda-compute-capabilities=8.0 -- {line}"));
        assert_eq!(run("./build.sh well").ok().stdout, "ran well\n");
        run("plain.sh").exits(126).says(&["chmod +x"]);
        run("tool/plain.sh").exits(126);
        run("absent.sh").exits(127);
    }
}

#[test]
fn run_holds_no_pipe_open_and_passes_on_real_time_signals() {
    let sandbox = Sandbox::new();
    let run = "nvcc-shim run --cuda-compute-capabilities=8.0 --";
    let within_20_seconds = |script: &str| sandbox.command("timeout").args(["20", "bash", "-c", script]);
    // The command ends only once the reader has seen the end of its output.
    let script =
        format!("mkfifo seen; {run} sh -c 'exec >&-; read line < seen' | (cat; echo > seen); exit ${{PIPESTATUS[0]}}");
    within_20_seconds(&script).ok();
    let script = format!(
        "{run} bash -c 'trap \"echo handled; exit\" RTMIN+3; kill -RTMIN+3 $PPID; while :; do sleep 0.01; done'"
    );
    assert_eq!(within_20_seconds(&script).ok().stdout, "handled\n");
}

#[test]
fn orphans_that_fall_to_run_are_reaped() {
    let sandbox = Sandbox::new();
    // A subreaper gets the orphans as a container's first process does, and stays one across an exec.
    let subreaper =
        "import ctypes, os, sys; ctypes.CDLL(None).prctl(36, 1, 0, 0, 0); os.execvp(sys.argv[1], sys.argv[1:])";
    let command = "orphan=$(sh -c 'true & echo $!'); for n in $(seq 500); do [ -e /proc/$orphan ] || exit 0; sleep 0.01; done; exit 1";
    let run = ["nvcc-shim", "run", "--cuda-compute-capabilities=8.0", "sh", "-c", command];
    sandbox.command("python3").args(["-c", subreaper]).args(run).ok();
}

#[test]
fn a_variable_keeps_its_flags_and_its_wrapper() {
    let sandbox = Sandbox::new();
    sandbox.script("tool/wrapper", "exec \"$@\"");
    let run = sandbox.under_run(
        "sh -c 'printenv CUDACXX PYTORCH_NVCC CUDA_NVCC_EXECUTABLE; which nvcc; echo \"[$NVCC$CCACHE_DEPEND]\"'",
    );
    let variables =
        [("CUDACXX", "nvcc -std=c++17"), ("PYTORCH_NVCC", "wrapper nvcc"), ("CUDA_NVCC_EXECUTABLE", "wrapper")];
    let printed = run.envs(variables).ok().stdout;
    let shim = printed.lines().nth(3).unwrap();
    assert!(
        printed.starts_with(&format!("{shim} -std=c++17\nwrapper {shim}\nwrapper\n")) && printed.ends_with("[]\n"),
        "{printed}"
    );
}

#[test]
fn installed_build_files_that_name_the_runs_directory_get_a_warning() {
    let sandbox = Sandbox::new();
    let script = "mkdir -p prefix/lib/cmake; nvcc -c plain.cu -o prefix/lib/k.o; echo \"set(NVCC $CUDACXX)\" > prefix/lib/cmake/K.cmake";
    sandbox.under_run("sh -c").arg(script).ok();
    sandbox.verify("--strict prefix").ok().says(&["K.cmake", &format!("names a directory in {}", sandbox.at("home"))]);
    sandbox.write("prefix/CMakeCache.txt", "");
    sandbox.verify("--strict prefix").ok().never_says("K.cmake");
}
