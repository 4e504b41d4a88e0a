//! How the shim finds nvcc and becomes it, seen through a recording stand-in.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::support::{POLICY, PROGRAM, Sandbox};

#[test]
fn arguments_reach_nvcc_as_bytes_and_as_explain_says() {
    let sandbox = Sandbox::new();
    let recorder = sandbox.recorder();
    let words: [&[u8]; 6] = [b"-c", b"caf\xe9 \n.cu", b"-D", b"", b"-DQ='x \"y\"'", b"-I\xff"];
    let given = |run: crate::support::Run| {
        run.args(words.map(OsStr::from_bytes))
            .setting("NVCC", &recorder)
            .env("NVCC_APPEND_FLAGS", OsStr::from_bytes(b"-D\xfe"))
    };
    given(sandbox.shim("-arch=sm_75")).env("EXIT_WITH", "42").exits(42);
    let argv = sandbox.recorded("argv");
    assert_eq!(argv[0], recorder.as_bytes());
    assert_eq!(argv[4..], [&words[..], &[b"-D\xfe"]].concat());
    assert!(!sandbox.recorded("environ").iter().any(|entry| entry.starts_with(b"NVCC_APPEND_FLAGS")));
    let explained = given(sandbox.tool(&format!("explain --json {POLICY} -- -arch=sm_75"))).ok().json();
    assert_eq!(serde_json::from_value::<Vec<Vec<u8>>>(explained["args_bytes"].clone()).unwrap(), argv[1..]);
}

#[test]
fn with_no_settings_and_for_questions_everything_passes_through() {
    let sandbox = Sandbox::new();
    let path = sandbox.search_path(&["bare", "recorder/bin"]);
    sandbox.recorder();
    for (run, expected) in [
        (sandbox.bare("-arch=sm_75 -optf absent"), "-arch=sm_75 -optf absent"),
        (sandbox.shim("--help -arch=sm_75"), "--help -arch=sm_75"),
    ] {
        run.env("PATH", &path).quietly();
        assert_eq!(sandbox.recorded("argv")[1..].join(&b' '), expected.as_bytes());
    }
    sandbox.bare("k.cu").env("PATH", &path).env("NVCC_APPEND_FLAGS", "\"stray").quietly();
    assert_eq!(sandbox.recorded("environ").len(), 3, "HOME, PATH and the variable");
}

#[test]
fn signal_state_descriptors_and_process_are_as_in_a_direct_call() {
    const CALLER: &str = "import os, signal, sys
signal.signal(signal.SIGHUP, signal.SIG_IGN)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
for name in (signal.SIGPIPE, signal.SIGCHLD): signal.signal(name, getattr(signal, sys.argv[1]))
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
print(os.getpid(), end='', flush=True)
os.dup2(2, 9)
os.close(0)
os.execv(sys.argv[2], sys.argv[2:])";
    let sandbox = Sandbox::new();
    let recorder = sandbox.recorder();
    sandbox.install(&format!("--nvcc {recorder}"));
    for disposition in ["SIG_IGN", "SIG_DFL"] {
        let state_under = |program: &str, mode| {
            // The call warns, asks the toolkit and writes the journal, each of which touches signals.
            let run = sandbox
                .command("python3")
                .args(["-c", CALLER, disposition, program, "-ptx", "k.cu", "-arch=sm_86"])
                .setting("NVCC", &recorder);
            let ran = run
                .setting("CUDA_COMPUTE_CAPABILITIES", "8.0,9.0")
                .setting("ON_CONFLICT", mode)
                .setting("JOURNAL", if mode == "narrow" { "journal" } else { "" })
                .ok();
            assert_eq!(ran.stdout == sandbox.read("pid"), mode == "replace");
            sandbox.read("state")
        };
        let direct = state_under(&recorder, "replace");
        assert!(direct.contains("\n-oo------o"), "{direct}");
        for (program, mode) in
            [("bare/nvcc", "replace"), ("bare/nvcc", "try"), ("bare/nvcc", "narrow"), ("shim/bin/nvcc", "replace")]
        {
            assert_eq!(state_under(program, mode), direct, "{program} under {mode} with {disposition}");
        }
    }
}

#[test]
fn an_ordinary_call_starts_nothing_but_nvcc() {
    let sandbox = Sandbox::new();
    sandbox.script("counting/nvcc", "echo \"$*\" >> calls");
    sandbox.write("cmake.rsp", "\"--generate-code=arch=compute_75,code=[compute_75,sm_75]\"");
    let lines = [
        "-c k.cu -arch=sm_52",
        "-c k.cu -optf cmake.rsp",
        "-c k.cu G(80,sm_80) G(90a,sm_90a)",
        "-ptx k.cu -arch=sm_80",
        "a.o",
    ];
    for line in lines {
        sandbox.shim(line).env("PATH", sandbox.search_path(&["counting"])).ok();
    }
    assert_eq!(sandbox.read("calls").lines().count(), lines.len());
}

#[test]
fn links_and_copies_of_the_shim_are_skipped_in_any_order() {
    let sandbox = Sandbox::new();
    sandbox.copy(PROGRAM, "copy/nvcc");
    sandbox.line("strip copy/nvcc").ok();
    sandbox.shell("mkdir hard directory directory/nvcc && ln copy/nvcc hard/nvcc").ok();
    sandbox.link("nowhere", "dangling/nvcc");
    sandbox.link(sandbox.toolkit.nvcc(), "linked/nvcc");
    sandbox.install("--cuda-compute-capabilities=8.6");
    let mut shims = ["bare", "copy", "hard", "dangling", "directory", "shim/bin"];
    for _ in 0..shims.len() {
        shims.rotate_left(1);
        for first in ["bare/nvcc", "copy/nvcc", "hard/nvcc"] {
            let run = sandbox.command(sandbox.path(first)).args([
                "--dryrun",
                "-c",
                "plain.cu",
                "--cuda-compute-capabilities=8.9",
            ]);
            let ran = run.env("PATH", sandbox.search_path(&[&shims[..], &["linked"]].concat())).ok();
            ran.says(&[&format!("_HERE_={}/bin", sandbox.toolkit.root.display()), "sm_89"]).never_says("sm_86");
        }
    }
}

#[test]
fn a_wrapper_that_calls_nvcc_again_does_not_loop() {
    let sandbox = Sandbox::new();
    for wrapper in ["one/nvcc", "two/nvcc"] {
        sandbox.script(wrapper, "echo \"$0\" >> calls; [ \"$(wc -l < calls)\" -lt 9 ] && exec nvcc \"$@\"");
    }
    sandbox
        .shim("--dryrun -c plain.cu")
        .env("PATH", sandbox.search_path(&["bare", "one", "two"]))
        .ok()
        .says(&["sm_90"]);
    assert_eq!(sandbox.read("calls").lines().count(), 2);
}

#[test]
fn the_toolkit_is_found_under_the_root_variables() {
    let sandbox = Sandbox::new();
    for variable in ["CUDA_HOME", "CUDA_PATH"] {
        sandbox
            .shim("--version")
            .env("PATH", sandbox.at("bare"))
            .env(variable, &sandbox.toolkit.root)
            .ok()
            .says(&["release 13"]);
    }
    sandbox.install("");
    sandbox.shim("--version").env("PATH", sandbox.at("shim/bin")).ok().says(&["Cuda compilation tools"]);
}

#[test]
fn the_log_traces_each_decision() {
    let ran = Sandbox::new().shim("--dryrun -c plain.cu -arch=sm_75").setting("LOG", "DEBUG").ok();
    assert!(ran.says(&["dropped sm_75, from the command line", "added sm_80", "running "]).stdout.is_empty());
}
