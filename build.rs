//! Compiles the preloaded library, which the program carries inside itself, and orders the program's code.

use std::env::{var, var_os};
use std::path::{Path, PathBuf};
use std::process::Command;

const LIBRARY_SOURCE: &str = "preload/intercept.rs";
/// `-z defs` fails the build if anything needs libc. The rest give two segments of one page, which are cheap to load.
const LINK_ARGUMENTS: &str = "-nostdlib -fuse-ld=bfd -Wl,-z,defs,-z,norelro,-z,noseparate-code,--build-id=none";
const HOT_CODE_SCRIPT: &str = "hot-code.ld";

fn main() {
    println!("cargo::rerun-if-changed={LIBRARY_SOURCE}");
    println!("cargo::rerun-if-changed={HOT_CODE_SCRIPT}");
    let directory = PathBuf::from(var_os("OUT_DIR").unwrap());
    build_library(&directory.join("intercept.so"));
    if var("PROFILE").unwrap() == "release" {
        keep_hot_code_together(&directory);
    }
}

/// Returns rustc, with this build's target and linker.
fn rustc() -> Command {
    let mut rustc = Command::new(var_os("RUSTC").unwrap());
    rustc.args(["--edition=2024", "--target", &var("TARGET").unwrap()]);
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc
}

/// Writes the preloaded library to `output`, or an empty file for a processor that it does not support.
fn build_library(output: &Path) {
    if !matches!(var("CARGO_CFG_TARGET_ARCH").as_deref(), Ok("x86_64" | "aarch64")) {
        return std::fs::write(output, "").unwrap();
    }
    let mut rustc = rustc();
    rustc.args([LIBRARY_SOURCE, "--crate-type=cdylib", "-o"]).arg(output);
    rustc.args(["-Copt-level=s", "-Clto", "-Cpanic=abort", "-Cstrip=symbols", "-Ctarget-feature=-crt-static"]);
    rustc.arg(format!("-Clink-args={LINK_ARGUMENTS}"));
    assert!(rustc.status().unwrap().success(), "rustc could not build {LIBRARY_SOURCE}");
}

/// Has the linker put the functions of an ordinary call side by side, which spares each call twenty page faults.
///
/// Some linkers, such as mold and gold, cannot read the script, so an empty program is linked with it first.
fn keep_hot_code_together(directory: &Path) {
    let argument = format!("-T{}/{HOT_CODE_SCRIPT}", var("CARGO_MANIFEST_DIR").unwrap());
    let source = directory.join("empty.rs");
    std::fs::write(&source, "fn main() {}").unwrap();
    let mut trial = rustc();
    trial.args(var("CARGO_ENCODED_RUSTFLAGS").unwrap().split_terminator('\x1f'));
    trial.arg(source).arg("--out-dir").arg(directory).arg(format!("-Clink-arg={argument}"));
    if trial.output().unwrap().status.success() {
        println!("cargo::rustc-link-arg-bins={argument}");
    } else {
        println!("cargo::warning=the linker cannot read {HOT_CODE_SCRIPT}, so each call takes about 0.1 ms longer");
    }
}
