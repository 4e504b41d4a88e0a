//! `--nvcc=auto` finds a host compiler that fits. Scripts around this machine's GCC play the others.

use crate::auto::bare_machine;
use crate::support::{Run, Sandbox};

/// Writes a compiler that says it is GCC `major`, and notes each compile in `used`.
fn gcc(sandbox: &Sandbox, name: &str, major: u16, before: &str) {
    let version = format!("case $1 in -dump*version) echo {major}.1.0; exit;; esac");
    let claim = if major > 90 { format!("-U__GNUC__ -D__GNUC__={major}") } else { String::new() };
    let used = sandbox.at("used");
    let body = format!("{version}\n{before}\necho {name} >> {used}\nexec /usr/bin/g++ {claim} \"$@\"");
    sandbox.script(&format!("with-nothing/{name}"), &body);
}

/// A machine with nvcc and no compiler.
fn machine() -> Sandbox {
    let sandbox = Sandbox::new();
    bare_machine(&sandbox, "nothing", "rm -f with-nothing/*{g++,gcc,clang,c++}*").ok();
    sandbox
}

/// Runs a command under `auto`, after the trials have been made.
fn under_auto(sandbox: &Sandbox, command: &str) -> Run {
    let run = format!(
        "PATH=$PATH:{} nvcc-shim run --nvcc=auto --cuda-compute-capabilities=9.0 --",
        sandbox.toolkit.root.join("bin").display()
    );
    bare_machine(sandbox, "nothing", &format!("{run} true && : > used && {run} {command} && sort -u used"))
}

#[test]
fn the_newest_that_fits_replaces_a_default_that_does_not() {
    let no_cc1plus =
        "echo \"gcc: fatal error: cannot execute 'cc1plus': execvp: No such file or directory\" >&2; exit 1";
    let too_old = "set -- \"$@\" -std=c++11";
    for default in [None, Some((99, "")), Some((12, no_cc1plus)), Some((4, too_old))] {
        let sandbox = machine();
        default.into_iter().for_each(|(major, before)| gcc(&sandbox, "gcc", major, before));
        for major in [9, 13, 99] {
            gcc(&sandbox, &format!("g++-{major}"), major, "");
        }
        assert_eq!(under_auto(&sandbox, "nvcc report_arch.cu").ok().stdout, "g++-13\n", "{default:?}");
        assert_eq!(under_auto(&sandbox, "nvcc -c plain.cu -ccbin /usr/bin/gcc-6").ok().stdout, "g++-13\n");
    }
}

#[test]
fn a_default_that_fails_under_cpp11_is_replaced_only_there() {
    let sandbox = machine();
    for name in ["gcc", "g++"] {
        gcc(&sandbox, name, 14, "case \"$*\" in *-std=c++11*) echo 'type_traits(1): error: no' >&2; exit 1;; esac");
    }
    gcc(&sandbox, "g++-13", 13, "");
    assert_eq!(under_auto(&sandbox, "nvcc -c plain.cu -std=c++11").ok().stdout, "g++-13\n");
    assert_eq!(under_auto(&sandbox, "nvcc -c plain.cu").ok().stdout, "gcc\n");
}

#[test]
fn pytorchs_bound_on_cxx_is_a_demand() {
    let sandbox = machine();
    for (name, major) in [("gcc", 12), ("g++", 12), ("c++", 15), ("g++-14", 14)] {
        gcc(&sandbox, name, major, "");
    }
    let packages = sandbox.environment_with_pytorch("env", "2.11.0", "'13.0'");
    let rows: String = (0..9).map(|minor| format!("    '13.{minor}': ((6, 0, 0), (14, 0)),\n")).collect();
    sandbox.write(
        format!("{packages}/torch/utils/cpp_extension.py"),
        format!("\nCUDA_GCC_VERSIONS: VersionMap = {{\n{rows}}}"),
    );
    let run = under_auto(&sandbox, "printenv CXX").env("VIRTUAL_ENV", sandbox.path("env"));
    assert_eq!(run.ok().stdout.lines().next().unwrap(), sandbox.at("with-nothing/g++"));
    let doctor = sandbox.under_run("nvcc-shim doctor").env("VIRTUAL_ENV", sandbox.path("env"));
    doctor.env("CXX", sandbox.path("with-nothing/c++")).exits(1).says(&["is GCC 15.1", "PyTorch refuses"]);
}
