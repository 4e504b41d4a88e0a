//! `audit` agrees with the loader. system/loading.rs and system/large.rs have real packages.

use crate::support::Sandbox;

const MODULE: &str = "env/lib/python3/site-packages/k.so";

/// A virtual environment, and `k.o` for a module with a kernel that calls `helper`.
fn environment() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("env/pyvenv.cfg", "");
    sandbox.write("k.cu", "extern \"C\" { void helper(); void PyInit_k() { helper(); } }\n#include \"plain.cu\"");
    sandbox.real("-c -Xcompiler -fPIC -arch=sm_90 k.cu").ok();
    sandbox.shell("mkdir -p env/lib/python3/site-packages new old empty").ok();
    for (directory, source, versions) in [
        ("new", "void helper() {}", "H_1 {}; H_2 { helper; };"),
        ("old", "void helper() {}", "H_1 { helper; };"),
        ("empty", "void other() {}", "H_1 {}; H_2 { other; };"),
    ] {
        sandbox.write("h.c", source);
        sandbox.write("h.map", versions);
        sandbox
            .line(&format!(
                "gcc -shared -fPIC h.c -Wl,--version-script=h.map,-soname,libh.so.1 -o {directory}/libh.so.1"
            ))
            .ok();
    }
    sandbox
}

fn link(sandbox: &Sandbox, options: &str) {
    let runtime = sandbox.toolkit.root.join("lib/libcudart_static.a");
    sandbox.shell(&format!("g++ -shared k.o {} {options} -o {MODULE}", runtime.display())).ok();
}

#[test]
fn the_search_has_the_loaders_order() {
    let sandbox = environment();
    let (rpath, runpath) = ("--disable-new-dtags", "--enable-new-dtags");
    for (kind, in_file, in_variable, problem) in [
        (rpath, "new", "old", None),
        (rpath, "old", "new", Some("it needs H_2, which")),
        (runpath, "new", "old", Some("old/libh.so.1 lacks")),
        (runpath, "old", "new", None),
        (runpath, "empty", "absent", Some("undefined symbol helper")),
        (runpath, "absent", "absent", Some("without libh.so.1")),
    ] {
        link(&sandbox, &format!("new/libh.so.1 -Wl,{kind},-rpath,'$ORIGIN/../../../../{in_file}'"));
        let with_variable = |line: &str| sandbox.line(line).env("LD_LIBRARY_PATH", sandbox.path(in_variable));
        let status = i32::from(problem.is_some());
        with_variable("python3 -c").arg(format!("import ctypes; ctypes.CDLL('{MODULE}')")).exits(status);
        let audited = with_variable("nvcc-shim audit --strict --gpu 9.0 env").exits(status);
        audited.says(&[problem.unwrap_or("runs on 9.0")]).never_says("Cannot tell");
    }
}

#[test]
fn what_depends_on_an_earlier_import_is_a_doubt_and_no_alarm() {
    let sandbox = environment();
    let audit = || sandbox.tool("audit --strict --gpu 9.0 env");
    link(&sandbox, "");
    audit().exits(1).says(&["undefined symbol helper"]);
    sandbox.shell("cp -r new env/lib/python3/site-packages").ok();
    audit().ok().says(&["Cannot tell whether", "unless the program supplies that"]);
    link(&sandbox, "new/libh.so.1");
    audit().ok().never_says("Cannot tell");
    let audited = audit().arg("--json").env("LD_LIBRARY_PATH", sandbox.path("old")).ok().json();
    assert!(audited["may_not_load"][0]["why"].as_str().unwrap().contains("another library of the same name"));
}

#[test]
fn an_image_is_judged_by_its_own_libraries_and_links() {
    let sandbox = environment();
    link(&sandbox, "new/libh.so.1");
    sandbox
        .shell(&format!("mkdir -p env/usr/lib image/a && cp $(ldd {MODULE} | grep -o '/lib[^ ]*') env/usr/lib"))
        .ok();
    sandbox.write("image/manifest.json", r#"[{"Layers": ["a/layer.tar"]}]"#);
    let linked = "echo 'void helper() {}' | gcc -shared -xc - -o env/usr/lib/libother.so && ln -sf libother.so env/usr/lib/libh.so.1";
    for (change, problem) in [
        ("true", Some("without libh.so.1")),
        ("cp old/* env/usr/lib", Some("it needs H_2, which /usr/lib/libh.so.1 lacks")),
        ("cp new/* env/usr/lib", None),
        (linked, None),
    ] {
        sandbox.shell(&format!("{change} && tar -C env -cf image/a/layer.tar .")).ok();
        let audited = sandbox.tool("audit --strict --gpu 9.0 image").exits(i32::from(problem.is_some()));
        audited.says(&[problem.unwrap_or("runs on 9.0")]).never_says("Cannot tell");
    }
}

#[test]
fn a_corrupt_symbol_table_is_an_error() {
    let sandbox = environment();
    link(&sandbox, "new/libh.so.1 -Wl,-rpath,$PWD/new");
    let listing = sandbox.line("objdump -h -j .dynsym new/libh.so.1").ok().stdout;
    let row: Vec<_> = listing.lines().find(|line| line.contains(".dynsym")).unwrap().split_whitespace().collect();
    let [size, offset] = [row[2], row[5]].map(|number| usize::from_str_radix(number, 16).unwrap());
    let mut bytes = std::fs::read(sandbox.path("new/libh.so.1")).unwrap();
    bytes[offset..offset + size].fill(0xee);
    sandbox.write("new/libh.so.1", bytes);
    sandbox.tool("audit --gpu 9.0 env").exits(2).says(&["libh.so.1: truncated or corrupt"]);
}
