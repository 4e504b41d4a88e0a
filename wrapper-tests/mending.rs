//! Under `run`, a compile that fails with a known error is tried again. system/old_sources.rs has each remedy.

use crate::support::{EXACT, POLICY, Sandbox};

const NEEDS_CFLOAT: &str = "float largest() { return FLT_MAX; }\n";

#[test]
fn a_file_gets_every_remedy_that_it_needs_and_the_run_names_them() {
    let sandbox = Sandbox::new();
    sandbox.write("old.cu", format!("#include <cuda_texture_types.h>\n{NEEDS_CFLOAT}__global__ void k(int *p) {{ *p = 1; }}\nvoid f() {{ cudaThreadSynchronize(); }}"));
    sandbox.write("old.cpp", NEEDS_CFLOAT);
    let ran =
        sandbox.tool(&format!("run --strict {POLICY} -- sh -c 'nvcc -c old.cu && g++ -c old.cpp -o host.o'")).ok();
    ran.says(&["Mended, 2 files", "cfloat (2), cudaThreadSynchronize (1), cuda_texture_types.h (1)"])
        .never_says("error");
    assert_eq!(sandbox.images("old.o"), EXACT);
    sandbox.tool("report").ok().says(&[
        "The tries before a remedy took",
        "cfloat: add #include <cfloat>",
        &sandbox.at("old.cpp"),
    ]);
    assert!(sandbox.tool("report --json").ok().json()["remedies"]["cpu_milliseconds"].as_u64() > Some(0));
    sandbox.tool(&format!("run --quiet {POLICY} -- g++ -c old.cpp")).warns(&["old.cpp", "cfloat"]);
}

#[test]
fn probes_installed_shims_and_repair_off_get_the_true_answer() {
    let sandbox = Sandbox::new();
    for name in ["old.cu", "old.cpp", "conftest.cu", "conftest.cpp"] {
        sandbox.write(name, NEEDS_CFLOAT);
    }
    for probe in
        ["nvcc -c conftest.cu", "g++ -c conftest.cpp", "g++ -c old.cpp -o /dev/null", "g++ -fsyntax-only old.cpp"]
    {
        sandbox.under_run(probe).fails().never_says("remed");
    }
    for compile in ["nvcc -c old.cu", "g++ -c old.cpp"] {
        sandbox.under_run(compile).setting("REPAIR", "off").fails().never_says("remed");
    }
    sandbox.install("--intercept=on");
    sandbox.installed("-c old.cu").fails();
    // A header in front would come before this macro.
    sandbox.write("old.cpp", format!("#define _GLIBCXX_USE_CXX11_ABI 0\n{NEEDS_CFLOAT}"));
    sandbox.under_run("g++ -c old.cpp").fails().never_says("remed");
}

#[test]
fn a_real_error_is_shown_once_with_what_was_tried() {
    let sandbox = Sandbox::new();
    for (compiler, file) in [("nvcc", "old.cu"), ("g++", "old.cpp")] {
        sandbox.write(file, format!("{NEEDS_CFLOAT}int broken() {{ return typo; }}"));
        let ran = sandbox.tool(&format!("run -q {POLICY} -- {compiler} -c {file}")).fails();
        ran.says(&["typo", "tried again with the remedies for: cfloat"]).never_says("FLT_MAX");
        assert_eq!(ran.stderr.matches("error:").count(), 1, "{ran}");
    }
}

#[test]
fn a_file_that_compiles_is_as_without_the_shim_colours_and_all() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cpp", "int f() { int unused; return 1; }");
    let on_terminal = |before: &str| {
        let compile = format!("{before} g++ -Wall -g -pipe -c k.cpp");
        let script = "import os, pty, sys; pty.spawn(sys.argv[1].split())";
        let ran = sandbox.command("python3").args(["-c", script, &compile]).env("TERM", "xterm").ok();
        (ran.stdout, sandbox.read("k.o"))
    };
    let plain = on_terminal("");
    assert!(plain.0.contains("\x1b[") && plain.0.contains("unused"), "{}", plain.0);
    assert!(plain == on_terminal(&format!("nvcc-shim run -q {POLICY} --")));
}

#[test]
fn a_mended_file_is_checked_and_its_dependency_file_holds() {
    let sandbox = Sandbox::new();
    sandbox.write("old.cu", format!("#include \"guarded.cu\"\n{NEEDS_CFLOAT}"));
    sandbox.write("host.cpp", NEEDS_CFLOAT);
    let rules = "all: old.o host.o\nold.o: ; nvcc -MD -c old.cu '-DGUARD=__CUDA_ARCH__<900' -arch=sm_80\nhost.o: ; g++ -MD -c host.cpp\n-include *.d";
    sandbox.write("Makefile", rules);
    sandbox.under_run("make").ok().says(&["Mended, 2 files", "Repaired, 1 file"]);
    assert_eq!(sandbox.sources_of("old.o", "9.0"), "compute_80");
    sandbox.line("make -q").ok();
    sandbox.line("touch guarded.cu").ok();
    sandbox.line("make -q").exits(1);
}

#[test]
fn torch_cuda_shows_the_policys_gpu_to_a_setup_py_alone() {
    let sandbox = Sandbox::new();
    let packages = sandbox.environment_with_pytorch("env", "2.11.0", "'13.0'");
    let functions =
        "is_available device_count current_device get_device_capability get_device_name get_device_properties";
    let real: String = functions.split(' ').map(|name| format!("def {name}(*_): return 'real'\n")).collect();
    sandbox.write(format!("{packages}/torch/cuda.py"), real + "def inside(): return is_available()");
    sandbox.write(format!("{packages}/torch/__init__.py"), "from . import cuda");
    sandbox.write("own/sitecustomize.py", "print('own', end=' ')");
    let asks = "from torch.cuda import *; print(is_available(), device_count(), get_device_capability(0), get_device_name(), inside())";
    sandbox.write("setup.py", asks);
    sandbox.write("train.py", asks);
    let printed = |line: &str| {
        sandbox.tool(&format!("run -q {POLICY} {line}")).env("PYTHONPATH", sandbox.path("own")).quietly().stdout
    };
    assert_eq!(printed("env/bin/python setup.py"), "own True 1 (8, 0) NVIDIA A100 real\n");
    for line in ["env/bin/python train.py", "--show-gpus=off env/bin/python setup.py"] {
        assert_eq!(printed(line), "own real real real real real\n");
    }
}
