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
        if sandbox.shell("ls -A | grep -E '(guarded|k)\\.o'").run().stdout.is_empty() {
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
    ] {
        assert!(!build_with(&sandbox, pattern, action).run().status.success(), "{action}");
        assert_no_object_is_left(&sandbox, action);
    }
    assert!(!sandbox.path("was_visible").exists());
}

/// Each step of nvcc's runs a program of its own. This library is loaded into all of them, and signals the shim at the
/// start of step number `STEP`. The step then goes on, as a real one does.
const SIGNALLER: &str = r#"
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
__attribute__((constructor)) static void start(void) {
    char name[32], shim[16] = "";
    snprintf(name, sizeof name, " %s ", program_invocation_short_name);
    if (!strstr(" cudafe++ cicc ptxas fatbinary cc1plus as ", name)) return;
    int log = open("steps", O_WRONLY | O_APPEND | O_CREAT, 0644);
    write(log, "x", 1);
    if (lseek(log, 0, SEEK_CUR) != atoi(getenv("STEP"))) return;
    read(open("shim.pid", O_RDONLY), shim, sizeof shim - 1);
    kill(getenv("GROUP")[0] ? -getpgid(atoi(shim)) : atoi(shim), atoi(getenv("SIGNAL")));
}"#;

#[test]
#[ignore = "slow; make test-all runs it"]
fn after_any_signal_at_any_step_make_builds_the_object_again() {
    let sandbox = Sandbox::new();
    sandbox.write("signaller.c", SIGNALLER);
    sandbox.line("gcc -w -shared -fPIC signaller.c -o signaller.so").ok();
    sandbox.write("k.cu", "__global__ void k(int *p) {\n#if __CUDA_ARCH__ < 900\n*p = 1;\n#endif\n}");
    sandbox.write(
        "Makefile",
        "k.o: k.cu\n\t@echo $$$$ > shim.pid; exec shim/bin/nvcc -c k.cu -arch=sm_80\n.PRECIOUS: k.o",
    );
    sandbox.tool("install --cuda-compute-capabilities=9.0 shim").ok();
    // Every process of the build holds the pipe to `cat`, so the command ends only when the last orphan has.
    let build = |step: u64, signal: &str, group: &str| {
        let script = "rm -f steps k.o; LD_PRELOAD=$PWD/signaller.so env --default-signal setsid --wait make 3>&1 | cat";
        sandbox.shell(script).envs([("STEP", &*step.to_string()), ("SIGNAL", signal), ("GROUP", group)]).ok();
    };
    build(0, "0", "");
    assert_eq!(sandbox.sources_of("k.o", "9.0"), "compute_80");
    let steps = sandbox.path("steps").metadata().unwrap().len();
    assert!(steps > 16, "only {steps} steps were seen");
    for step in 1..=steps {
        for (signal, group) in ["15", "2", "9"].into_iter().flat_map(|signal| [(signal, ""), (signal, "yes")]) {
            build(step, signal, group);
            assert_no_object_is_left(&sandbox, &format!("signal {signal} at step {step}, to the group: '{group}'"));
            sandbox.line("make --question").exits(1);
        }
    }
}

#[test]
fn an_orphaned_host_compiler_writes_no_object() {
    let sandbox = Sandbox::new();
    for signal in ["TERM", "KILL"] {
        let orphan = format!("(sleep 1; $NVCC \"$@\"; touch was_written) & kill -{signal} $PPID; wait");
        assert!(!build_with(&sandbox, "*compute_90,code=sm_90*", &orphan).run().status.success());
        std::thread::sleep(Duration::from_secs(3));
        assert!(!sandbox.path("was_written").exists() && !sandbox.path("guarded.o").exists(), "{signal}");
    }
}

#[test]
fn a_compile_that_stops_does_so_again_wherever_its_output_lies() {
    let sandbox = Sandbox::new();
    let rule =
        "$(OUT): guarded.cu\n\tnvcc -fatbin guarded.cu '-DGUARD=__CUDA_ARCH__<900' -arch=sm_80 -o $(TO)\nTO = $@";
    sandbox.write("Makefile", rule);
    sandbox.shell("mkdir real locked && ln -s real/k linked && touch -d 2001-01-01 locked/k && chmod a-w locked").ok();
    // Root may write to any directory, unless it gives that right up.
    let as_a_user = if nix::unistd::geteuid().is_root() { "setpriv --bounding-set=-dac_override" } else { "" };
    let make = |variables: &str| sandbox.under_run(&format!("{as_a_user} make {variables}"));
    for output in ["linked", "locked/k"] {
        for _ in 0..2 {
            make(&format!("OUT={output}")).setting("ON_CONFLICT", "error").fails().says(&["would have 1 kernel empty"]);
        }
        make(&format!("OUT={output}")).ok().says(&["was repaired"]);
        assert_eq!(sandbox.sources_of(output, "9.0"), "compute_80");
    }
    assert!(sandbox.path("linked").is_symlink());
    make("OUT=printed 'TO=/dev/stdout > printed'").setting("ON_CONFLICT", "error").fails();
    assert_eq!(sandbox.read("printed"), "");
    sandbox.shell("chmod u+w locked").ok();
}
