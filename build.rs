//! Compiles the preloaded library, which the program carries inside itself.

use std::env::{var, var_os};
use std::path::Path;
use std::process::Command;

const SOURCE: &str = "preload/intercept.rs";
/// `-z defs` fails the build if anything needs libc. The rest give two segments of one page, which are cheap to load.
const LINK_ARGUMENTS: &str = "-nostdlib -fuse-ld=bfd -Wl,-z,defs,-z,norelro,-z,noseparate-code,--build-id=none";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    let output = Path::new(&var_os("OUT_DIR").unwrap()).join("intercept.so");
    if !matches!(var("CARGO_CFG_TARGET_ARCH").as_deref(), Ok("x86_64" | "aarch64")) {
        return std::fs::write(output, "").unwrap();
    }
    let mut rustc = Command::new(var_os("RUSTC").unwrap());
    rustc
        .args([SOURCE, "--edition=2024", "--crate-type=cdylib", "--target", &var("TARGET").unwrap(), "-o"])
        .arg(output);
    rustc.args(["-Copt-level=s", "-Clto", "-Cpanic=abort", "-Cstrip=symbols", "-Ctarget-feature=-crt-static"]);
    rustc
        .arg(format!("-Clink-args={LINK_ARGUMENTS}"))
        .args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    assert!(rustc.status().unwrap().success(), "rustc could not build {SOURCE}");
}
