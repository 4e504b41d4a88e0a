//! A conda environment whose libstdc++ is older than the host compiler's.

use crate::auto::bare_machine;
use crate::support::Sandbox;

#[test]
fn an_old_libstdcxx_is_told_before_and_after_the_build_and_the_remedy_works() {
    let sandbox = Sandbox::new();
    let micromamba = |line: &str| {
        bare_machine(&sandbox, "micromamba", &format!("micromamba -qy {line} --override-channels")).ok();
    };
    micromamba("create -p $PWD/env -c conda-forge python=3.10.4 libstdcxx-ng=11.2");
    // GCC 12 gave this function a new version.
    let waits = "void PyInit_k(std::condition_variable &c, std::unique_lock<std::mutex> &l) { c.wait(l); }";
    sandbox.write("k.cu", format!("#include <condition_variable>\n#include \"plain.cu\"\nextern \"C\" {waits}"));
    let module = "env/lib/python3.10/site-packages/k.so";
    let active = |line: &str| sandbox.under_run(line).env("PATH", sandbox.search_path(&["env/bin"]));
    let load = || sandbox.line("env/bin/python -c").arg(format!("import ctypes; ctypes.CDLL('{module}')"));
    let audit = || sandbox.tool("audit --strict --gpu 9.0 env");

    let remedy = format!("conda update -p {} -c conda-forge libstdcxx-ng", sandbox.at("env"));
    active(&format!("nvcc -shared -Xcompiler -fPIC k.cu -o {module}")).ok().says(&["ends at 3.4.29", &remedy]);
    active("nvcc-shim doctor").exits(1).says(&["Problems", &remedy]);
    load().fails().says(&["GLIBCXX_3.4.30"]);
    audit().exits(1).says(&["it needs GLIBCXX_3.4.30", &remedy]);

    micromamba(remedy.trim_start_matches("conda "));
    load().ok();
    audit().ok();
    active("true").ok().never_says("GLIBCXX");
}
