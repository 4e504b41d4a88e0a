//! The `threads` setting.

use crate::support::{Run, Sandbox};

/// A compiler that logs what it is granted, and holds its cores until `go` exists.
fn granted(sandbox: &Sandbox, script: &str) -> Run {
    let skip_questions = "case \"$*\" in *--version*|*--list-gpu-code*) exit;; esac";
    sandbox.script(
        "slow/nvcc",
        &format!("{skip_questions}; echo \"[$NVCC_APPEND_FLAGS]\" >> granted; until [ -e go ]; do sleep 0.01; done"),
    );
    sandbox.write("granted", "");
    let run = sandbox.shell(&format!("{script}; cat granted")).env("XDG_RUNTIME_DIR", sandbox.path(""));
    run.setting("NVCC", sandbox.path("slow/nvcc")).setting("CUDA_COMPUTE_CAPABILITIES", "8.0,9.0")
}

#[test]
fn a_number_reaches_only_a_compile_for_several_targets_whose_build_named_none() {
    let sandbox = Sandbox::new();
    let calls =
        "touch go; for line in '-c k.cu' '-c k.cu -t2' '-c k.cu --threads 2' '-ptx k.cu' k.o; do bare/nvcc $line; done";
    assert_eq!(granted(&sandbox, calls).setting("THREADS", "3").ok().stdout, "[--threads=3]\n[]\n[]\n[]\n[]\n");
    granted(&sandbox, "bare/nvcc -c k.cu").setting("THREADS", "many").run().says(&["such as 4, or auto"]);
}

#[test]
fn auto_takes_only_idle_cores() {
    assert!(std::thread::available_parallelism().unwrap().get() >= 2, "this test needs two cores");
    let sandbox = Sandbox::new();
    let two_cores =
        "taskset -pc $(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0))[:2], sep=\",\")') $$ >/dev/null";
    let wait_for = |count| format!("until [ $(wc -l < granted) = {count} ]; do sleep 0.01; done");
    let script = format!(
        "{two_cores}; bare/nvcc -c a.cu & {}; bare/nvcc -c b.cu & {}; touch go; wait; bare/nvcc -c c.cu",
        wait_for(1),
        wait_for(2)
    );
    assert_eq!(granted(&sandbox, &script).setting("THREADS", "auto").ok().stdout, "[--threads=2]\n[]\n[--threads=2]\n");

    // The other job holds make's only token.
    sandbox.write(
        "Makefile",
        "both: other k\nother:\n\t@until [ -s granted ]; do sleep 0.01; done\nk:\n\t+@bare/nvcc -c k.cu\n",
    );
    assert_eq!(
        granted(&sandbox, &format!("{two_cores}; make -j2; make -j2 k")).setting("THREADS", "auto").quietly().stdout,
        "[]\n[--threads=2]\n"
    );

    // Make 4.3 gives a recipe without `+` no way to the jobserver, and nvcc can take the tokens itself.
    let plain = sandbox.read("Makefile").replace("+@", "@");
    sandbox.write("plain.mk", &plain);
    sandbox.write("own.mk", plain.replace("@bare/nvcc", "+@bare/nvcc --jobserver"));
    let script = format!("{two_cores}; make -j2 -f plain.mk; make -j2 -f plain.mk k; make -j2 -f own.mk k");
    assert_eq!(
        granted(&sandbox, &script).setting("THREADS", "auto").quietly().stdout,
        "[]\n[--threads=2]\n[--threads=2]\n"
    );

    // Tokens beyond the cores are no use, and a shim that is killed gives its cores back.
    let killed = format!("rm go; bare/nvcc -c a.cu & {}; kill -9 $!; wait; touch go", wait_for(1));
    let script = format!("{two_cores}; {killed}; make -j64 k");
    assert_eq!(granted(&sandbox, &script).setting("THREADS", "auto").ok().stdout, "[--threads=2]\n[--threads=2]\n");
}

#[test]
fn neither_the_code_nor_what_a_cache_sees_changes() {
    let sandbox = Sandbox::new();
    let seen = |settings: &str| {
        sandbox.install(settings);
        sandbox.installed("-fatbin plain.cu").quietly();
        let installed =
            sandbox.shell("stat -c '%s %Y' shim/bin/nvcc; cat shim/share/nvcc-shim/policy.h; cksum plain.fatbin");
        let run = sandbox.tool(&format!("run {settings} --cuda-compute-capabilities=8.0 -- printenv CUDACXX"));
        installed.ok().stdout + &run.ok().stdout
    };
    assert_eq!(seen("--threads=2"), seen(""));
}

#[test]
fn auto_lowers_the_builds_own_threads_to_what_slurm_allows() {
    let sandbox = Sandbox::new();
    sandbox.script("echo/nvcc", "echo \"$* [$NVCC_APPEND_FLAGS]\"");
    let seen = |limit: (&str, &str), own: &str| {
        let run = sandbox.shim(&format!("-c k.cu {own}")).env("XDG_RUNTIME_DIR", sandbox.path("")).envs([limit]);
        let printed = run.setting("NVCC", sandbox.path("echo/nvcc")).setting("THREADS", "auto").ok().stdout;
        printed.split_once("k.cu ").unwrap().1.trim().to_owned()
    };
    assert_eq!(seen(("SLURM_CPUS_PER_TASK", "2"), "--threads 8"), "[--threads=2]");
    assert_eq!(seen(("SLURM_CPUS_PER_TASK", "2"), "-t1"), "[]");
    assert_eq!(seen(("SLURM_CPUS_PER_TASK", "1"), "--threads=0"), "[]");
    assert_eq!(seen(("SLURM_MEM_PER_NODE", "3000"), "-t 8"), "[]");
}

#[test]
fn auto_compiles_again_with_one_thread_after_a_kill() {
    let sandbox = Sandbox::new();
    sandbox.script("hungry/nvcc", "[ -z \"$NVCC_APPEND_FLAGS\" ] || { echo Killed >&2; exit 137; }");
    let run = sandbox.shim("-c k.cu").env("XDG_RUNTIME_DIR", sandbox.path("")).setting("THREADS", "auto");
    run.setting("NVCC", sandbox.path("hungry/nvcc")).warns(&["k.cu ran out of memory"]).never_says("Killed");
}
