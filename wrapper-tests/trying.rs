//! `on-conflict=try`.

use std::os::unix::process::ExitStatusExt;

use crate::support::{EXACT, Run, Sandbox};

fn trying(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.shim(line).setting("ON_CONFLICT", "try").setting("JOURNAL", "journal")
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn a_file_that_compiled_before_still_compiles() {
    let sandbox = Sandbox::new();
    trying(&sandbox, "-c plain.cu -arch=sm_75").quietly();
    assert_eq!(sandbox.images("plain.o"), EXACT);
    let narrowed = trying(&sandbox, "-c floor.cu -arch=sm_80 --cuda-compute-capabilities=7.5,9.0").warns(&[
        "floor.cu",
        "nvcc failed",
        "nothing for 7.5",
    ]);
    assert_eq!(narrowed.says(&["requires .target sm_80"]).stderr.lines().count(), 1);
    assert_eq!(sandbox.images("floor.o"), "sm_90");
    sandbox.write("old.cu", "__global__ void old() { int terminated; }\n#if __CUDA_ARCH__ >= 800\nstatic_assert(false, \"too new\");\n#endif");
    trying(&sandbox, "-c old.cu -arch=sm_75").warns(&["old.cu", "sm_75 compute_75", "unchanged", "too new"]);
    assert_eq!(sandbox.images("old.o"), "sm_75 compute_75");
    assert_eq!(sandbox.read("journal").lines().count(), 3);
}

#[test]
fn every_gpu_for_which_a_file_compiles_is_kept() {
    let sandbox = Sandbox::new();
    trying(&sandbox, "-c hopper_bare.cu G(80,sm_80) G(90a,sm_90a)")
        .warns(&["sm_90a and nothing for 8.0", "nvcc failed"]);
    assert_eq!(sandbox.images("hopper_bare.o"), "sm_90a");
}

#[test]
fn a_dropped_target_does_not_hide_the_real_error() {
    let sandbox = Sandbox::new();
    sandbox.write("broken.cu", "#error the real fault");
    trying(&sandbox, "-c broken.cu -arch=sm_52").fails().says(&["the real fault"]).never_says("Unsupported");
}

/// A compiler that answers questions, fails the shim's own compiles, counts its other calls, writes half an output, and then does `then`.
fn failing_compiler(sandbox: &Sandbox, then: &str) -> String {
    let questions = "case $1 in --version) echo release 13.0,; exit;; --list-gpu-code) exit;; esac
        case \"$*\" in *' -w '*) echo error: no >&2; exit 1;; esac";
    sandbox.script("failing/nvcc", &format!("{questions}\necho \"$*\" >> calls; echo half > k.o; n=$(wc -l < calls); echo out $n; echo err $n >&2\n{then}"));
    sandbox.write("calls", "");
    sandbox.at("failing/nvcc")
}

#[test]
fn repeats_are_skipped_and_only_the_last_attempt_shows() {
    let sandbox = Sandbox::new();
    for (line, attempts) in [
        ("-c k.cu -arch=sm_86", 2),
        ("-c k.cu -arch=sm_75", 2),
        ("-c k.cu G(90,[sm_90,compute_90]) G(80,sm_80)", 1),
        ("-run k.cu -arch=sm_86", 1),
        ("-c -x cu - -arch=sm_86", 1),
    ] {
        let ran =
            trying(&sandbox, &format!("{line} -o k.o")).setting("NVCC", failing_compiler(&sandbox, "exit 9")).exits(9);
        assert_eq!((ran.stdout, ran.stderr), (format!("out {attempts}\n"), format!("err {attempts}\n")), "{line}");
        assert!(!sandbox.path("k.o").exists() || !line.starts_with("-c k.cu"), "{line}");
    }
}

#[test]
fn an_output_that_the_failure_did_not_touch_stays() {
    let sandbox = Sandbox::new();
    sandbox.write("old.o", "from the last build");
    trying(&sandbox, "-c k.cu -o old.o").setting("NVCC", failing_compiler(&sandbox, "exit 1")).exits(1);
    assert_eq!(sandbox.read("old.o"), "from the last build");
}

#[test]
fn signals_pass_both_ways_and_end_the_attempts() {
    let sandbox = Sandbox::new();
    for (then, signal) in
        [("kill -SEGV $$", 11), ("kill -TERM $PPID; exec sleep 60", 15), ("kill -INT $PPID; exec sleep 60", 2)]
    {
        let run = sandbox
            .line("env --default-signal bare/nvcc -c k.cu -o k.o -arch=sm_86 --cuda-compute-capabilities=8.0,9.0");
        let ran = run.setting("ON_CONFLICT", "try").setting("NVCC", failing_compiler(&sandbox, then)).run();
        assert_eq!((ran.status.signal(), sandbox.read("calls").lines().count()), (Some(signal), 1), "{ran}");
        assert!(!sandbox.path("k.o").exists());
    }
}

#[test]
fn a_kill_or_a_full_disk_is_no_reason_to_fall_back() {
    let sandbox = Sandbox::new();
    for trouble in ["kill -9 $$", "echo 'cc1plus: error: No space left on device' >&2; exit 1"] {
        let first_compile = "case \"$*\" in *__CUDA_ARCH__=800*) mkdir once 2>/dev/null;; *) false;; esac";
        sandbox.shell("rm -rf once").ok();
        sandbox.script("host/g++", &format!("if {first_compile}; then {trouble}; fi; exec /usr/bin/g++ \"$@\""));
        trying(&sandbox, "-c plain.cu -arch=sm_90 -ccbin host/g++").fails();
        assert!(!sandbox.path("plain.o").exists());
    }
}
