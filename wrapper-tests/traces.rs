//! `run` leaves no path of its own in what a build makes, and no directory for each run.

use crate::support::{EXACT, POLICY, Sandbox};

/// Links as gpu-burn's Makefile does, with nvcc and with the host compiler.
const BUILD: &str = "nvcc -c report_arch.cu && root=$(dirname $(which nvcc))/.. \
    && g++ report_arch.o -o by_variable -L$CUDAPATH/lib64 -Wl,-rpath=$CUDAPATH/lib64 -lcudart \
    && g++ report_arch.o -o by_path -L$root/lib64 -Wl,-rpath,$root/lib64 -lcudart \
    && nvcc report_arch.o -o by_nvcc -Xlinker -rpath -Xlinker $CUDA_HOME/lib64";

#[test]
#[ignore = "slow; make test-all runs it"]
fn a_runpath_names_the_toolkits_real_directory() {
    let sandbox = Sandbox::new();
    sandbox.under_run("sh -c").arg(BUILD).ok();
    for program in ["by_variable", "by_path", "by_nvcc"] {
        let real = format!("[{}]", sandbox.toolkit.root.join("lib").display());
        sandbox.line(&format!("readelf -d {program}")).ok().says(&[&real]);
        assert!(!sandbox.read(program).contains("/nvcc-shim/"), "{program}");
    }
    sandbox.tool(&format!("run {POLICY} --intercept=off -- sh -c")).arg(BUILD).ok();
    sandbox.verify("--strict by_variable").exits(1).says(&["has a RUNPATH into"]);
}

#[test]
fn a_runpath_for_a_part_that_the_toolkit_lacks_names_the_toolkit_too() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", "int main() { return 0; }");
    let link = "gcc main.c -Wl,-rpath,$(dirname $(dirname $(which nvcc)))/extras/CUPTI/lib64";
    sandbox.under_run("sh -c").arg(link).ok();
    let real = format!("[{}]", sandbox.toolkit.root.join("extras/CUPTI/lib64").display());
    sandbox.line("readelf -d a.out").ok().says(&[&real]);
}

#[test]
fn a_runpath_in_a_response_file_names_the_toolkits_real_directory() {
    let sandbox = Sandbox::new();
    sandbox.write("the main.c", "int main() { return 0; }");
    // GCC passes libraries and -Wl options on in a response file of its own.
    let link = r#"gcc -c the*.c && echo "'the main.o' -Wl,-rpath,$CUDA_HOME/lib64" > link.rsp && gcc @link.rsp"#;
    sandbox.under_run("sh -c").arg(link).ok();
    sandbox.line("readelf -d a.out").ok().says(&[&format!("[{}]", sandbox.toolkit.root.join("lib").display())]);
}

#[test]
fn debug_information_names_the_toolkits_own_headers() {
    let sandbox = Sandbox::new();
    sandbox.write("host.cpp", "#include <cuda_runtime.h>\ndim3 size;");
    for compile in ["nvcc -g -lineinfo -c plain.cu -I$root/include", "g++ -g -c host.cpp -I $root/include"] {
        sandbox.under_run("sh -c").arg(format!("root=$(dirname $(which nvcc))/..; {compile} -o k.o")).ok();
        let object = sandbox.read("k.o");
        assert!(
            object.contains(sandbox.toolkit.root.to_str().unwrap()) && !object.contains("/nvcc-shim/"),
            "{compile}"
        );
    }
}

#[test]
fn a_toolkit_in_nvidias_layout_is_named_itself_and_another_has_one_mirror() {
    let sandbox = Sandbox::new();
    let cuda_home =
        |gpus: &str| sandbox.tool(&format!("run -q --cuda-compute-capabilities={gpus} -- printenv CUDA_HOME"));
    let mirror = cuda_home("8.0").ok().stdout;
    assert!(mirror.contains("/mirrors/") && mirror == cuda_home("9.0").ok().stdout);

    let layout = format!("mkdir -p cuda/bin && cp -P {0}/bin/* cuda/bin && rm cuda/bin/nvcc", mirror.trim());
    sandbox.shell(&format!("{layout} && ln -s {}/{{include,lib64,nvvm}} cuda", mirror.trim())).ok();
    sandbox.copy(sandbox.toolkit.nvcc(), "cuda/bin/nvcc");
    let in_nvidias = |line: &str| sandbox.under_run(line).env("PATH", sandbox.search_path(&["cuda/bin"]));
    assert_eq!(in_nvidias("printenv CUDA_HOME").ok().stdout.trim(), sandbox.at("cuda"));
    in_nvidias("sh -c '$CUDA_HOME/bin/nvcc -c plain.cu -arch=sm_75'").ok();
    assert_eq!(sandbox.images("plain.o"), EXACT);
}

#[test]
fn a_mirrored_toolkit_may_be_writable_by_its_group() {
    let sandbox = Sandbox::new();
    sandbox.shell("mkdir -p shared/bin && touch shared/bin/nvcc.profile").ok();
    sandbox.copy(sandbox.toolkit.nvcc(), "shared/bin/nvcc");
    sandbox.line("chmod g+w shared/bin/nvcc").ok();
    for _ in 0..2 {
        sandbox
            .under_run("printenv CUDA_HOME")
            .setting("NVCC", sandbox.at("shared/bin/nvcc"))
            .ok()
            .says(&["/mirrors/"]);
    }
}

#[test]
#[ignore = "slow; make test-all runs it"]
fn each_step_has_its_own_journal_and_none_makes_a_directory() {
    let sandbox = Sandbox::with_project("cmake");
    sandbox.under_run("cmake -S cmake -B build -G Ninja").ok();
    sandbox.tool(&format!("run {POLICY} --journal=built -- cmake --build build")).ok();
    assert!(sandbox.tool("report --json built").ok().json()["compiles"].as_u64() > Some(0));
    let directories = || sandbox.shell("find home -type d").ok().stdout;
    let before = directories();
    sandbox.shell(&format!("for n in $(seq 100); do nvcc-shim run {POLICY} --journal=j$n -- true; done")).ok();
    assert_eq!(directories(), before);
}

#[test]
fn a_sub_build_that_keeps_only_path_belongs_to_the_run() {
    let sandbox = Sandbox::new();
    let script = "env -i PATH=\"$PATH\" nvcc -c guarded.cu '-DGUARD=__CUDA_ARCH__>=900' -arch=sm_90 2>/dev/null; true";
    let ran = sandbox.tool(&format!("run --strict {POLICY} --journal=journal -- sh -c")).arg(script).exits(1);
    ran.says(&["Empty kernels, 1 file: guarded.cu"]);
    assert_eq!(sandbox.read("journal").lines().count(), 1);
}

#[test]
fn a_projects_own_list_of_targets_is_said_to_be_dropped() {
    let sandbox = Sandbox::new();
    let build = |more| sandbox.under_run(&format!("nvcc -c plain.cu G(75,sm_75) G(80,sm_80) G(86,sm_86) {more}")).ok();
    build("").says(&["The build's own targets 7.5,8.6 were dropped."]);
    build("-Xcompiler ,-DCUDA_ARCH=86").says(&["gets compute_86 for 9.0", "in -DCUDA_ARCH=86"]);
}

#[test]
fn nvidia_smi_tells_one_story_or_fails() {
    let sandbox = Sandbox::new();
    let smi = |arguments: &str| sandbox.tool(&format!("run -q {POLICY} --min-driver=700.10 -- nvidia-smi {arguments}"));
    assert_eq!(smi("--query-gpu=name --format=csv,noheader").ok().stdout, "NVIDIA A100\n");
    assert_eq!(smi("--query-gpu=driver_version,count").ok().stdout, "driver_version, count\n700.10, 1\n");
    smi("").ok().says(&["Driver Version: 700.10", "CUDA Version: 13", "NVIDIA A100"]);
    for refused in ["--query-gpu=compute_cap,memory.total --format=csv", "-i 1 -L", "topo -m"] {
        assert_eq!(smi(refused).fails().stdout, "", "{refused}");
    }
}

#[test]
fn a_probe_that_reads_more_than_the_capability_gets_the_real_runtime() {
    let sandbox = Sandbox::new();
    for (field, is_answered) in [("major", true), ("multiProcessorCount", false)] {
        let body =
            format!("cudaDeviceProp gpu; if (cudaGetDeviceProperties(&gpu, 0)) return 1; return gpu.{field} < 0;");
        sandbox.write("conftest.cu", format!("int main() {{ {body} }}"));
        sandbox.under_run("nvcc conftest.cu -o probe").ok();
        let ran = sandbox.line("./probe").env("CUDA_VISIBLE_DEVICES", "").run();
        assert_eq!(ran.status.success(), is_answered, "{field}");
    }
}

#[test]
fn the_users_own_option_is_not_beaten_by_a_variable() {
    let sandbox = Sandbox::new();
    let shown = |option| sandbox.under_run(&format!("sh -c 'echo $TCNN_CUDA_ARCHITECTURES' {option}")).ok().stdout;
    assert_eq!([shown("sh"), shown("-DTCNN_CUDA_ARCHITECTURES=90")], ["80\n", "\n"]);
}
