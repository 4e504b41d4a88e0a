//! The shim says when its own choice of targets has cost a kernel.

use crate::support::{HOPPER, Sandbox};

#[test]
#[ignore = "slow; make test-all runs it"]
fn an_emptied_kernel_is_named_with_its_gpu_and_a_remedy_on_each_toolkit() {
    for sandbox in Sandbox::each() {
        for (flags, gpus, remedy) in [
            ("-c '-DGUARD=__CUDA_ARCH__<900' -arch=sm_80", "on 9.0:", "body for 8.0"),
            ("-c '-DGUARD=__CUDA_ARCH__<800' -DBESIDE -arch=sm_75 -MD -MP -MT k.o", "on 8.0,9.0:", "body for 7.5"),
            ("-rdc=true '-DGUARD=__CUDA_ARCH__>=890' -arch=sm_89", "on 8.0:", "do not launch it elsewhere"),
            (&format!("-dc {HOPPER} -DBESIDE -arch=sm_90a"), "on 8.0,9.0:", "put 9.0a in the policy"),
        ] {
            let run = sandbox.under_run(&format!("nvcc guarded.cu {flags}"));
            let ran = run.setting("REPAIR", "off").setting("ON_CONFLICT", "force").warns(&[
                "guarded.cu",
                gpus,
                "guarded(int*)",
                remedy,
            ]);
            ran.says(&["Empty kernels, 1 file: guarded.cu"]);
        }
        assert!(sandbox.read("guarded.d").starts_with("k.o") && !sandbox.path("guarded.ptx").exists());
        sandbox.tool("report").ok().says(&["guarded.cu has 1 kernel empty", "9.0a"]);
    }
}

/// Asks for targets as PyTorch's extension builder does.
const BUILDER: &str = r#"for item in $(echo "${TORCH_CUDA_ARCH_LIST:-9.0a}" | tr -d . | tr ';' ' '); do
    arch=${item%+PTX}; flags="$flags -gencode=arch=compute_$arch,code=sm_$arch"
    [ $arch = $item ] || flags="$flags -gencode=arch=compute_$arch,code=compute_$arch"
done
nvcc -fatbin guarded.cu -DTORCH_EXTENSION_NAME=k $flags "$@" 2>/dev/null"#;

#[test]
#[ignore = "slow; make test-all runs it"]
fn pytorchs_list_keeps_the_users_a_target_and_is_not_the_builds_asking() {
    let sandbox = Sandbox::new();
    sandbox.script("build", BUILDER);
    let build = || sandbox.under_run(&format!("./build {HOPPER}"));
    let asked = build().env("TORCH_CUDA_ARCH_LIST", "8.0;9.0a").ok();
    asked.never_says("on 9.0");
    assert_eq!(sandbox.images("guarded.fatbin"), "sm_80 sm_90 sm_90a compute_90");
    build().setting("REPAIR", "off").ok().says(&["Empty kernels", "put 9.0a in the policy"]);
    build().ok().says(&["was repaired with compute_90a for 9.0"]);
    let ceiling = sandbox.under_run("./build '-DGUARD=__CUDA_ARCH__<800' -DBESIDE");
    ceiling
        .env("TORCH_CUDA_ARCH_LIST", "7.5+PTX")
        .ok()
        .says(&["compute_75 for 8.0,9.0", "empty or missing on 8.0,9.0"]);

    let only_12_0 = "./build '-DGUARD=__CUDA_ARCH__==1200' '-DOTHERWISE=__trap()' -DBESIDE";
    sandbox.tool(&format!("run --cuda-compute-capabilities=12.1 -- {only_12_0}")).ok().says(&["compute_120 for 12.1"]);
    assert_eq!(sandbox.sources_of("guarded.fatbin", "12.1"), "compute_120");
    sandbox.tool("report").ok().says(&["cuda-compute-capabilities = \"12.0\""]);
}

#[test]
fn a_target_beside_all_the_policys_gets_one_calm_line() {
    let sandbox = Sandbox::new();
    sandbox.script("build", BUILDER);
    let ran = sandbox
        .under_run("sh -c './build --dryrun -o a; ./build --dryrun -o b'")
        .env("TORCH_CUDA_ARCH_LIST", "9.0a")
        .ok();
    let expected =
        "2 nvcc calls under SASS 8.0,9.0 and PTX 9.0. 2 files also got sm_90a. TORCH_CUDA_ARCH_LIST asks for that.";
    assert_eq!(ran.stderr, format!("nvcc-shim: {expected}\n"));
}

#[test]
fn every_link_reads_its_inputs_wherever_nvlink_finds_them() {
    let sandbox = Sandbox::new();
    sandbox.fixture("-dc G(86,sm_86) report_arch.cu");
    sandbox.shell("mkdir v && ar rcs v/libv.a report_arch.o").ok();
    sandbox.fixture("-c host_only.cu");
    for (inputs, library_path) in
        [("v/libv.a", ""), ("-Lv -lv", ""), ("-lv", "v"), ("-Xnvlink -Lv -Xlinker -Lv -lv", "")]
    {
        let ran = sandbox.shim(&format!("-arch=sm_86 host_only.o {inputs}")).env("LIBRARY_PATH", library_path).ok();
        ran.says(&["gets sm_80 without the kernels of", "gets sm_90 without the kernels of", "libv.a(report_arch.o)"]);
    }
    sandbox.shim("-dc -arch=sm_75 plain.cu").quietly();
    sandbox.shim("-dlink -cubin -arch=sm_75 plain.o -o linked.cubin").ok();
    sandbox.line("cuobjdump -sass linked.cubin").ok().says(&["sm_80", "_Z5scalePff"]);
}

#[test]
fn conda_forges_list_is_named_as_the_cause() {
    let sandbox = Sandbox::new();
    let list = "75-real;90a-real;100f-real;120a-real;120-virtual";
    let ran =
        sandbox.under_run("nvcc -c plain.cu G(75,sm_75) G(90a,sm_90a) G(100f,sm_100f)").env("CUDAARCHS", list).ok();
    assert!(ran.stderr.matches("CUDAARCHS").count() == 2 && ran.stderr.lines().all(|line| line.len() < 250), "{ran}");
    sandbox.under_run("nvcc-shim doctor").env("CUDAARCHS", list).exits(1).says(&["CUDAARCHS", "unset it"]);
}
