//! A named pipe where a file was expected hangs nothing.

use crate::support::{POLICY, Sandbox};

#[test]
fn a_pipe_gets_only_the_final_output() {
    let sandbox = Sandbox::new();
    let compile = format!("nvcc-shim run {POLICY} -- nvcc -fatbin guarded.cu '-DGUARD=__CUDA_ARCH__<900' -arch=sm_80");
    sandbox.shell(&format!("mkfifo pipe; cat pipe > k.fatbin & {compile} -o pipe && wait")).ok().says(&["Repaired"]);
    assert_eq!(sandbox.sources_of("k.fatbin", "9.0"), "compute_80");
}

#[test]
fn sigterm_ends_a_compile_whose_pipe_nobody_reads() {
    let sandbox = Sandbox::new();
    sandbox.install("");
    let script = "mkfifo pipe; shim/bin/nvcc -fatbin plain.cu -o pipe &
        until grep -qs -e 'wait_for_partner' -e pipe -e fifo /proc/$!/wchan || [ $((n += 1)) = 1000 ]; do sleep 0.01; done
        kill $!; wait $!";
    sandbox.shell(script).exits(143);
}

#[test]
fn a_failed_host_compile_reads_its_pipe_once() {
    let sandbox = Sandbox::new();
    sandbox.write("k.c", "int main() { return typo; }");
    sandbox.under_run("sh -c 'mkfifo pipe; echo > pipe & gcc -c k.c -include pipe'").exits(1).says(&["typo"]);
}

#[test]
fn a_manifest_that_is_a_pipe_is_skipped() {
    let sandbox = Sandbox::new();
    sandbox.fixture("-c plain.cu G(80,sm_80)");
    sandbox.shell("mkdir tree; mv plain.o tree; mkfifo tree/manifest.json; nvcc-shim audit --gpu 8.0 tree").ok();
}
