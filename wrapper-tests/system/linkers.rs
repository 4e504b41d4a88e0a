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

#[test]
fn each_linkers_words_for_a_missing_library_and_for_too_much_device_code() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", "extern char end[]; int main() { return *end; }");
    let large = |section: &str| {
        sandbox
            .write("large.s", format!(".section {section},\"aw\",@nobits\n.zero 2200000000\n.globl end\nend: .zero 1"));
        sandbox.line("gcc -c large.s main.c").ok();
    };
    for linker in ["bfd", "lld", "mold"] {
        let link = |rest| {
            sandbox
                .under_run("sh -c")
                .arg(format!("gcc -fuse-ld={linker} main.o large.o -L$CUDA_HOME/lib64 {rest}"))
                .fails()
        };
        large(".nv_fatbin");
        link("-lcudnn").says(&["lacks that CUDA library"]);
        link("-lcudart").says(&["too much device code"]);
        large(".other");
        link("-lcudart").never_says("too much device code");
        // The error itself names device code.
        sandbox.line("objcopy --redefine-sym end=fatbinData main.o").ok();
        sandbox.line("objcopy --redefine-sym end=fatbinData large.o").ok();
        link("-lcudart").says(&["too much device code"]);
    }
}
