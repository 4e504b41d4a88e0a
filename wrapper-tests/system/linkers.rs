//! No RUNPATH names a mirror, whichever linker makes it and whatever stands in front of that.

use crate::support::{Sandbox, tool};

#[test]
fn every_linker_gets_the_toolkits_real_directory() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", "int main() { return 0; }");
    sandbox.script("scripted/ld", "exec /usr/bin/ld.bfd \"$@\"");
    let through_ccache = format!("{} gcc", tool("caches/bin/ccache").display());
    let real = format!("[{}]", sandbox.toolkit.root.join("lib").display());
    for driver in ["gcc -fuse-ld=mold", "gcc -fuse-ld=lld", "gcc -fuse-ld=gold", "gcc -Bscripted", &through_ccache] {
        sandbox.under_run("sh -c").arg(format!("{driver} main.c -Wl,-rpath,$CUDA_HOME/lib64")).ok();
        sandbox.line("readelf -d a.out").ok().says(&[&real]).never_says("/nvcc-shim/");
    }
}
