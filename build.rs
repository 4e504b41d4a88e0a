//! Compiles the preloaded library, which the program carries inside itself.

use std::env::{var, var_os};
use std::path::{Path, PathBuf};
use std::process::Command;

const LIBRARY_SOURCE: &str = "preload/intercept.rs";
/// `-z defs` fails the build if anything needs libc. The rest give two segments of one page, which are cheap to load.
const LINK_ARGUMENTS: &str = "-nostdlib -fuse-ld=bfd -Wl,-z,defs,-z,norelro,-z,noseparate-code,--build-id=none";

fn main() {
    println!("cargo::rerun-if-changed={LIBRARY_SOURCE}");
    let directory = PathBuf::from(var_os("OUT_DIR").unwrap());
    build_library(&directory.join("intercept.so"));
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
