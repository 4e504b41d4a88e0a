//! A build that looks for a GPU finds the policy's.

use crate::support::{EXACT, POLICY, Sandbox, tool};

const PROBE: &str = "#include <stdio.h>\nint main() { int count = 0; cudaDeviceProp p; cudaGetDeviceCount(&count);\n\
    for (int i = 0; i < count; i++) { cudaGetDeviceProperties(&p, i); printf(\"%d.%d \", p.major, p.minor); } }";
const CAPABILITY: &str = "nvidia-smi --query-gpu=compute_cap --format=csv";

/// A machine that has this GPU, as far as `nvidia-smi` tells.
fn with_gpu(sandbox: &Sandbox, capability: &str) -> String {
    let body = format!("case $1 in *=uuid,*) echo 'GPU-1, {capability}';; *) echo \"real $*\"; exit 3;; esac");
    sandbox.script("driver/nvidia-smi", &body);
    sandbox.search_path(&["driver"])
}

fn cmake_finds_the_policys_gpus(cmake: &str) {
    let sandbox = Sandbox::with_project("cmake-native");
    let cmake = tool(cmake).display().to_string();
    let ran = sandbox.under_run(&format!("{cmake} -S cmake-native -B build -G Ninja")).ok();
    ran.says(&[
        "native is 80-real;90-real",
        "Autodetected CUDA architecture(s):  8.0",
        "device 0 is 80",
        "was shown 8.0",
    ]);
    sandbox.under_run("ninja -C build").quietly();
    assert_eq!(sandbox.images("build/libplain.a"), EXACT);
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn the_newest_cmake_finds_the_policys_gpus() {
    cmake_finds_the_policys_gpus("venv/bin/cmake");
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn cmake_3_25_finds_the_policys_gpus() {
    cmake_finds_the_policys_gpus("cmake-3.25.2/cmake/data/bin/cmake");
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn only_a_probe_is_shown_the_gpus_on_each_toolkit() {
    for sandbox in Sandbox::each() {
        let printed = |settings: &str, name: &str| {
            sandbox.write(name, PROBE);
            sandbox.tool(&format!("run {POLICY} {settings} -- sh -c 'nvcc {name} -o program && ./program'")).ok().stdout
        };
        assert_eq!(printed("", "eval_gpu_archs.cu"), "8.0 9.0 ");
        let real = sandbox.shell("nvcc eval_gpu_archs.cu -o program && ./program").ok().stdout;
        assert_eq!([printed("", "tool.cu"), printed("--show-gpus=off", "eval_gpu_archs.cu")], [&*real; 2]);
    }
}

#[test]
fn the_two_programs_answer_with_the_lowest_gpu() {
    let sandbox = Sandbox::new();
    let by_path = sandbox.toolkit.root.join("bin/__nvcc_device_query").display().to_string();
    for path in [with_gpu(&sandbox, "8.6"), sandbox.search_path(&[])] {
        for (line, expected) in [
            (CAPABILITY, "compute_cap\n8.0\n"),
            ("nvidia-smi -i 0 --query-gpu=index,name,compute_cap --format=csv,noheader", "0, NVIDIA A100, 8.0\n"),
            ("nvidia-smi -L", "GPU 0: NVIDIA A100 (UUID: GPU-00000000-0000-0000-0000-000000000000)\n"),
            ("__nvcc_device_query", "80"),
            ("sh -c '$CUDA_HOME/bin/__nvcc_device_query'", "80"),
            (&by_path, "80"),
        ] {
            assert_eq!(sandbox.under_run(line).env("PATH", &path).ok().stdout, expected, "{line}");
        }
    }
    let build = "sh -c 'nvcc -fatbin plain.cu -arch=sm_$(__nvcc_device_query)'";
    sandbox.under_run(build).ok().says(&["looked for one GPU and was shown 8.0"]);
    assert_eq!(sandbox.images("plain.fatbin"), EXACT);
    sandbox.tool("report --json").ok().says(&["\"calls\": 1"]);
}

#[test]
fn everything_else_sees_the_real_machine() {
    let sandbox = Sandbox::new();
    sandbox.under_run("nvidia-smi topo -m").exits(9).says(&["this nvidia-smi is a stand-in"]);
    sandbox.under_run("nvcc-shim run --cuda-compute-capabilities=native true").fails().says(&["no GPU is visible"]);
    let path = with_gpu(&sandbox, "8.6");
    assert_eq!(sandbox.under_run("nvidia-smi topo -m").env("PATH", &path).exits(3).stdout, "real topo -m\n");
    // The real program would describe another GPU than the one that the build has been shown.
    for line in ["nvidia-smi -q", "nvidia-smi --query-gpu=memory.total --format=csv", "nvidia-smi -L -i 1"] {
        assert_eq!(sandbox.under_run(line).env("PATH", &path).exits(9).stdout, "");
    }
    sandbox.under_run(CAPABILITY).env("PATH", with_gpu(&sandbox, "9.0")).exits(3).says(&["real --query-gpu"]);
    sandbox.install("");
    sandbox.tool("env shim").ok().never_says("FORCE_CUDA").never_says("gpus");
}

#[test]
fn native_gives_one_target_of_the_policy() {
    let sandbox = Sandbox::new();
    sandbox.under_run("nvcc -ptx -arch=native plain.cu").quietly();
    assert!(sandbox.read("plain.ptx").contains(".target sm_80"));
}

#[test]
fn well_known_variables_are_set_unless_the_user_has_them() {
    let sandbox = Sandbox::new();
    let names = "FORCE_CUDA TCNN_CUDA_ARCHITECTURES NATTEN_CUDA_ARCH DS_ACCELERATOR QUDA_GPU_ARCH MAMBA_FORCE_BUILD";
    let values = |run: crate::support::Run| run.ok().stdout.replace('\n', " ");
    assert_eq!(values(sandbox.under_run(&format!("printenv {names}"))), "1 80 8.0;9.0 cuda sm_80 TRUE ");
    let inner = sandbox.under_run(&format!("nvcc-shim run --cuda-compute-capabilities=9.0a -- printenv {names}"));
    assert_eq!(values(inner.env("FORCE_CUDA", "0").env("DS_ACCELERATOR", "")), "0 90 9.0  sm_90 TRUE ");
}

#[test]
fn the_variables_suit_the_installed_pytorch() {
    let sandbox = Sandbox::new();
    let told = |name: &str, release: &str, cuda: &str| {
        sandbox.environment_with_pytorch(name, release, cuda);
        let run = sandbox.tool(&format!("run -q --cuda-compute-capabilities=12.0+PTX {name}/bin/python3 -c"));
        run.arg("import os; os.system('echo $TORCH_CUDA_ARCH_LIST $FORCE_CUDA')").ok().stdout
    };
    assert_eq!(told("old", "2.6.0+cu126", "'12.6'"), "10.0+PTX\n");
    assert_eq!(told("new", "2.11.0", "'13.0'"), "12.0+PTX 1\n");
    assert_eq!(told("cpu", "2.11.0", "None"), "12.0+PTX\n");
}

#[test]
fn a_target_in_a_macro_is_named_once() {
    let sandbox = Sandbox::new();
    let build = |flags: &str| sandbox.under_run(&format!("nvcc -fatbin plain.cu {flags}")).ok();
    let ran = build("-arch=sm_75 -DA=1,__COMPUTE_CAPABILITY__=750");
    let (_, summary) = ran.says(&["its own option"]).stderr.split_once("Take note").unwrap();
    assert_eq!(summary.matches("-D__COMPUTE_CAPABILITY__=750").count(), 1);
    build("-arch=sm_90 -D TCNN_MIN_GPU_ARCH=90").says(&["-DTCNN_MIN_GPU_ARCH=90"]);
    build("G(80,sm_80) G(90,sm_90) -DMIN_SM=80 -DSMALL=90 -DSEARCH=90 -DMAX_ARCH=120").never_says("macro");
}

#[test]
fn the_summary_never_guesses_that_the_lack_of_a_gpu_is_why() {
    let sandbox = Sandbox::new();
    sandbox.under_run("true").ok().says(&["no nvcc compile or link was seen"]).never_says("GPU").never_says("warning");
    sandbox.under_run("false").exits(1).never_says("nvcc-shim");
    sandbox.under_run("nvcc -c missing.cu").fails().never_says("No GPU");
}
