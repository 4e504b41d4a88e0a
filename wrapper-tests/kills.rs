//! After a kill at any time, no object that is not final looks finished to make.

use std::time::Duration;

use crate::support::{POLICY, Sandbox};

/// Builds a file that needs a repair, with an nvcc that runs `action` in place of the call that matches `pattern`.
fn build_with(sandbox: &Sandbox, pattern: &str, action: &str) -> crate::support::Run {
    let nvcc = sandbox.toolkit.nvcc();
    sandbox.script(
        "doomed/nvcc",
        &format!("NVCC={}\ncase \"$*\" in {pattern}) {action};; esac\nexec $NVCC \"$@\"", nvcc.display()),
    );
    let compile = "nvcc -c guarded.cu '-DGUARD=__CUDA_ARCH__<900' -arch=sm_80";
    sandbox
        .line(&format!("env --default-signal setsid --wait nvcc-shim run -q {POLICY} --nvcc doomed/nvcc -- {compile}"))
}

#[track_caller]
fn assert_no_object_is_left(sandbox: &Sandbox, label: &str) {
    // After a SIGKILL, it is another process that cleans up.
    for _ in 0..100 {
        if sandbox.shell("ls -A | grep 'guarded\\.o'").run().stdout.is_empty() {
            return;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    panic!("an object is left after {label}");
}

#[test]
fn a_kill_during_the_check_or_the_repair_fails_the_call_and_leaves_no_object() {
    let sandbox = Sandbox::new();
    let (question, first, repair) = ("*' -E '*", "*compute_90,code=sm_90*", "*compute_80,code=sm_90*");
    for (pattern, action) in [
        (question, "kill -KILL $$"),
        (question, "test -e guarded.o && touch was_visible; kill -KILL 0"),
        (repair, "kill -KILL $$"),
        (first, "trap '' INT; $NVCC \"$@\"; kill -INT 0; exit 0"),
        // The host compiler outlives the shim, and writes the object after its death.
        (first, "(sleep 1; $NVCC \"$@\"; touch was_written) & kill -KILL $PPID; exit"),
    ] {
        assert!(!build_with(&sandbox, pattern, action).run().status.success(), "{action}");
        if action.contains("was_written") {
            sandbox.shell("until test -e was_written; do sleep 0.1; done").ok();
        }
        assert_no_object_is_left(&sandbox, action);
    }
    assert!(!sandbox.path("was_visible").exists());
}
