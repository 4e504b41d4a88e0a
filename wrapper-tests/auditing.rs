use crate::support::{GOOD, Sandbox};

/// `tree/` has a module for 8.0 and 9.0, one for 8.0 alone, and one with a stray object.
fn with_tree() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.fixture(&format!("-c report_arch.cu {GOOD} -o good.o"));
    sandbox.fixture("-c plain.cu G(80,sm_80) -o old.o");
    let script = "mkdir -p tree/{good,old,mixed}/lib; cp good.o tree/good/lib; cp old.o tree/old/lib; \
                  ar rcs tree/mixed/lib/both.a good.o old.o";
    sandbox.shell(script).ok();
    sandbox
}

fn outcomes(sandbox: &Sandbox, line: &str, gpu: &str, status: i32) -> Vec<String> {
    let json = sandbox.tool(&format!("audit --json {line}")).exits(status).json();
    let rows = json["rows"].as_array().unwrap().iter();
    rows.map(|row| format!("{} {}", row["name"], row["gpus"][gpu]["outcome"]).replace('"', "")).collect()
}

#[test]
fn rows_are_files_packages_or_directories_and_problems_come_first() {
    let sandbox = with_tree();
    assert_eq!(
        outcomes(&sandbox, "--gpu 9.0 tree", "9.0", 1),
        ["tree/old/lib/old.o no", "tree/mixed/lib/both.a partly", "tree/good/lib/good.o runs"]
    );
    let by_module = outcomes(&sandbox, "--gpu 8.0,10.0 --depth 1 --ignore old tree", "10.0", 0);
    assert_eq!(by_module, ["tree/mixed partly", "tree/good jit"]);
    assert_eq!(outcomes(&sandbox, "--gpu 9.0 --depth 0 --strict tree", "9.0", 1), ["tree partly"]);

    sandbox.shell("cp old.o k_cuda118.so; cp good.o k_cuda126.so; python3 -m zipfile -c p.whl k_cuda*.so").ok();
    assert_eq!(outcomes(&sandbox, "--gpu 9.0 --strict p.whl", "9.0", 0), ["p.whl runs"]);
    assert_eq!(outcomes(&sandbox, "--gpu 9.0 k_cuda118.so k_cuda126.so", "9.0", 0), ["k_cuda*.so runs"]);
    assert_eq!(outcomes(&sandbox, "--gpu 9.0 --driver 550 good.o", "9.0", 1), ["good.o no"]);
    sandbox.fixture("report_arch.cu G(80,compute_80) -o only-ptx");
    assert_eq!(outcomes(&sandbox, "--gpu 9.0 only-ptx", "9.0", 0), ["only-ptx jit"]);
    sandbox.tool("audit --gpu 9.0 good.o absent.so").exits(2).says(&["absent.so"]);
}

#[test]
fn with_no_options_it_is_the_diagnosis_of_this_machine() {
    let sandbox = with_tree();
    sandbox.shell("for n in $(seq 20); do cp good.o tree/$n.o; done").ok();
    let audit = |line: &str| sandbox.tool(line).env("PATH", sandbox.path("driver"));
    audit("audit tree").ok().says(&["7.5", "12.0", "No GPU is visible"]);
    audit("audit --gpu native tree").exits(2).says(&["no GPU is visible"]);

    sandbox.script("driver/nvidia-smi", "case $1 in *driver*) echo 580.178.04;; *) echo GPU-1, 9.0;; esac");
    let ran = audit("audit tree").exits(1);
    ran.says(&[
        "driver 580.178.04: 1 no, 1 partly, 21 runs",
        "no kernel image is available",
        "old.o (holds sm_80)",
        "Remedy",
    ]);
    assert!(ran.never_says("\x1b").stdout.lines().count() < 15, "{ran}");
    audit("audit --all tree").exits(1).says(&["tree/20.o"]);
    audit("inspect --gpu native old.o").ok().says(&["error 209"]);
    sandbox
        .shell("script -qec 'nvcc-shim audit --gpu 9.0 tree' /dev/null")
        .env("TERM", "xterm")
        .exits(1)
        .says(&["\x1b[31m"]);
}

#[test]
fn a_row_says_which_cuda_built_it_and_what_to_get() {
    let sandbox = with_tree();
    sandbox
        .tool("audit --gpu V100 good.o")
        .exits(1)
        .says(&["built with CUDA 13.5", "CUDA 13 dropped 7.0: get a CUDA 12 build"]);
    sandbox
        .tool("audit --gpu 'NVIDIA H100 80GB HBM3' old.o")
        .exits(1)
        .says(&["old.o does not run on 9.0 (such as H100): it was built for 8.0 only.", "rebuild it with 9.0"]);

    let packages = "for p in torch nvidia; do mkdir -p site-packages/$p; for n in $(seq 9); do cp good.o site-packages/$p/$n.so; done; done";
    sandbox.shell(packages).ok();
    assert_eq!(sandbox.tool("audit --gpu H100 site-packages").quietly().stdout, "GPU 9.0: everything runs (18 runs)\n");
    let ran = sandbox.tool("audit --gpu 'GTX 1080' site-packages").exits(1);
    assert!(ran.says(&["site-packages: nvidia, torch (18 files)", "cu126"]).stdout.lines().count() < 10, "{ran}");
}

#[test]
fn only_nvidias_libraries_are_taken_to_pick_their_kernels() {
    let sandbox = Sandbox::new();
    sandbox.fixture(&format!("-c report_arch.cu {GOOD} -Xcompiler=-fPIC -o good.o"));
    sandbox.fixture("-c plain.cu G(80,sm_80) -Xcompiler=-fPIC -o old.o");
    for (soname, outcome) in
        [("libcudnn_cnn.so.9", "selects"), ("libcublas-1a2b3c4d.so.13", "selects"), ("libcudnn_wrapper.so.1", "partly")]
    {
        sandbox.line(&format!("g++ -shared good.o old.o -Wl,-soname,{soname} -o k.so")).ok();
        assert_eq!(outcomes(&sandbox, "--gpu 9.0 k.so", "9.0", 0), [format!("k.so {outcome}")]);
    }
    sandbox.line("g++ -shared old.o -Wl,-soname,libnccl.so.2 -o k.so").ok();
    sandbox.tool("audit --gpu 9.0 k.so").exits(1).says(&["get a release"]).never_says("rebuild");
    sandbox.line("ar rc libnccl_static.a old.o").ok();
    sandbox.tool("audit --gpu 9.0 libnccl_static.a").exits(1).says(&["get a release"]).never_says("rebuild");
}

#[test]
fn separable_code_runs_from_its_inputs_ptx() {
    let sandbox = Sandbox::new();
    sandbox.fixture("-dc separable_main.cu separable_callee.cu -arch=sm_80");
    sandbox.fixture("-dc separable_callee.cu G(80,sm_80) -o no_ptx.o");
    for (inputs, outcome, status) in
        [("separable_callee.o", "jit", 0), ("separable_callee.o --relocatable-ptx", "jit", 0), ("no_ptx.o", "no", 1)]
    {
        sandbox.real(&format!("-arch=sm_80 separable_main.o {inputs} -o program")).ok();
        assert_eq!(outcomes(&sandbox, "--gpu 9.0 program", "9.0", status), [format!("program {outcome}")], "{inputs}");
        assert_eq!(outcomes(&sandbox, "--gpu 9.0 --driver 580 program", "9.0", 1), ["program no"], "{inputs}");
        assert_eq!(outcomes(&sandbox, "--gpu 8.0 program", "8.0", 0), ["program runs"], "{inputs}");
    }
}

#[test]
fn the_driver_counts_where_the_sass_is_doubtful_too() {
    let sandbox = with_tree();
    assert_eq!(outcomes(&sandbox, "--gpu 'Jetson Orin' old.o", "8.7", 0), ["old.o partly"]);
    sandbox.tool("audit --gpu 8.7 --driver 540.4.0 old.o").exits(1).says(&["needs driver 580"]);
}

#[test]
fn odd_files_are_passed_over_read_or_called_unsupported() {
    let sandbox = with_tree();
    sandbox.write("tree/good/Dockerfile.conda", "FROM scratch");
    sandbox.write("tree/good/scan.ptx", "1024\n768\n");
    sandbox.tool("audit --gpu 9.0 tree/good").ok().says(&["Not read: 2 files"]);
    let pack = |method: &str| {
        format!("import zipfile as z; w = z.ZipFile('{method}.whl', 'w', z.ZIP_{method}); w.write('old.o'); w.close()")
    };
    for method in ["BZIP2", "LZMA"] {
        sandbox.command("python3").arg("-c").arg(pack(method)).ok();
    }
    sandbox.shell("ar rcs regular.a old.o; ar rcsT thin.a regular.a; tar cf old.tar old.o").ok();
    // One raw block, in a frame that asks for the window of `zstd --long=31`.
    let tar = std::fs::read(sandbox.path("old.tar")).unwrap();
    let block = ((tar.len() as u32) << 3 | 1).to_le_bytes();
    sandbox.write("long.tar.zst", [&[0x28, 0xb5, 0x2f, 0xfd, 0, (31 - 10) << 3], &block[..3], &tar].concat());
    for name in ["BZIP2.whl", "long.tar.zst"] {
        assert_eq!(outcomes(&sandbox, &format!("--gpu 9.0 {name}"), "9.0", 1), [format!("{name} no")]);
    }
    for name in ["LZMA.whl", "thin.a"] {
        sandbox.tool(&format!("audit --gpu 9.0 {name}")).exits(2).says(&["not supported"]).never_says("corrupt");
    }
}

#[test]
fn a_limit_on_memory_never_ends_in_an_abort() {
    let sandbox = with_tree();
    sandbox.shell("mkdir many; python3 -c \"[open(f'many/{n}.o', 'wb').write(open('good.o', 'rb').read()) for n in range(10000)]\"").ok();
    sandbox.shell("ulimit -v 100000; nvcc-shim audit --gpu 9.0 many").ok().says(&["10000 runs"]);
    let starved = sandbox.shell("ulimit -d 6000; nvcc-shim audit --gpu 7.5,8.0,8.6,9.0,10.0,12.0 many");
    starved.exits(2).says(&["out of memory"]);
}

#[test]
fn a_program_whose_only_code_is_a_cubin_in_an_array_must_serve_every_gpu() {
    let sandbox = Sandbox::new();
    sandbox.fixture("-cubin plain.cu -arch=sm_75");
    sandbox.shell("(bin2c -c plain.cubin; echo 'int main() {}') > k.c && gcc k.c -o program").ok();
    sandbox.verify("--json program").exits(1).says(&["gpu-left-out"]);
}
