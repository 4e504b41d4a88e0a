//! `audit` never says "runs" of what does not, and `verify` agrees with `report`.

use crate::support::{POLICY, Sandbox};

#[test]
fn a_concatenated_fatbin_needs_the_driver_that_knows_the_format() {
    let sandbox = Sandbox::new();
    sandbox.fixture("-fatbin --concat plain.cu G(80,sm_80) G(90,sm_90)");
    sandbox.tool("audit --gpu 9.0 --driver 580.178.04 plain.fatbin").exits(1).says(&["needs driver 615"]);
    sandbox.tool("audit --gpu 9.0 --driver 620 plain.fatbin").ok();
}

#[test]
fn a_cuda_library_must_be_in_the_environment_or_the_image_or_within_the_loaders_reach() {
    let sandbox = Sandbox::new();
    sandbox.fixture("-c -Xcompiler -fPIC plain.cu G(90,sm_90)");
    sandbox.write("env/pyvenv.cfg", "");
    let runtime = "mkdir other && gcc -shared -xc /dev/null -Wl,-soname,libcudart.so.99 -o other/libcudart.so.99";
    sandbox
        .shell(&format!("{runtime} && g++ -shared plain.o -Wl,--no-as-needed other/libcudart.so.99 -o env/k.so"))
        .ok();
    let audit = |path: &str| sandbox.tool(&format!("audit --strict --gpu 9.0 {path}"));
    let save = r#"mkdir -p image/a && tar -C env -cf image/a/layer.tar . && echo '[{"Layers": ["a/layer.tar"]}]' > image/manifest.json"#;

    sandbox.shell(save).ok();
    for path in ["env", "image"] {
        audit(path).exits(1).says(&["would not load", "cannot be loaded without libcudart.so.99"]);
    }
    audit("env").env("LD_LIBRARY_PATH", sandbox.path("other")).ok();
    sandbox.shell(&format!("cp env/k.so lone.so && cp -r other env && {save}")).ok();
    audit("env image").ok();
    audit("lone.so").ok().says(&["It needs libcudart.so.99."]);
}

#[test]
fn a_kernel_that_traps_in_the_ptx_of_separable_code_is_named() {
    let sandbox = Sandbox::new();
    sandbox.fixture("-rdc=true guarded.cu -DBESIDE '-DGUARD=__CUDA_ARCH__<900' '-DOTHERWISE=__trap()' G(80,sm_80) G(90,[sm_90,compute_90])");
    for gpu in ["9.0", "12.0"] {
        sandbox
            .tool(&format!("inspect --json --gpu {gpu} a.out"))
            .ok()
            .says(&["\"empty_kernels\": [\n", "guarded(int*)"]);
    }
}

#[test]
fn a_rule_accepts_a_library_for_one_gpu_and_it_is_still_checked() {
    let sandbox = Sandbox::new();
    sandbox.fixture("-shared -Xcompiler -fPIC hopper_bare.cu G(90a,sm_90a) -o libhopper.so");
    let rule = |gpu| {
        format!(
            "[[rule]]\nfiles = ['libhopper.so']\ncuda-compute-capabilities = '{gpu}'\ncuda-ptx-architectures = 'none'"
        )
    };
    sandbox.verify("libhopper.so").exits(1).says(&["has no kernel at all for 8.0"]);
    for (gpu, status) in [("9.0a", 0), ("10.0a", 1)] {
        sandbox.write("policy.toml", rule(gpu));
        sandbox.verify("--strict --config policy.toml libhopper.so").exits(status);
    }
}

#[test]
fn kernels_that_the_project_itself_leaves_empty_are_a_note_that_names_all() {
    let sandbox = Sandbox::new();
    let kernel =
        |index| format!("__global__ void k{index}(int *p) {{\n#if __CUDA_ARCH__ >= 900\n*p = 1;\n#endif\n}}\n");
    sandbox.write("k.cu", (0..12).map(kernel).collect::<String>() + "#include \"plain.cu\"");
    sandbox.tool(&format!("run --strict {POLICY} --journal journal -- nvcc -c k.cu G(80,sm_80) G(90,sm_90)")).quietly();
    let finding = &sandbox.verify("--json --strict-kernels --journal journal k.o").ok().json()["findings"][0];
    assert_eq!([&finding["kind"], &finding["severity"]], ["empty-in-project", "note"]);
    assert_eq!(finding["places"][0]["kernels"].as_array().unwrap().len(), 12);
    sandbox.verify("--strict-kernels k.o").exits(1);
}
