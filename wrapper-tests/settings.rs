//! The settings, their three spellings and their layers.

use crate::support::{POLICY, Run, Sandbox};

fn built(run: Run) -> String {
    run.ok().strings("/built").join(" ")
}

#[test]
fn an_option_beats_a_variable_which_beats_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("policy.toml", "cuda-compute-capabilities = [7.5, 80]\ncuda-ptx-architectures = \"highest\"\n");
    let explain = |options: &str, call: &str| {
        sandbox.tool(&format!("explain --json {options} -- -c k.cu {call}")).setting("CONFIG", "policy.toml")
    };
    assert_eq!(built(explain("", "")), "sm_75 sm_80 compute_80");
    assert_eq!(built(explain("", "").setting("CUDA_COMPUTE_CAPABILITIES", "")), "sm_75 sm_80 compute_80");
    assert_eq!(built(explain("", "").setting("CUDA_COMPUTE_CAPABILITIES", "8.6")), "sm_86 compute_86");
    assert_eq!(
        built(explain("--cuda-compute-capabilities 8.9", "").setting("CUDA_COMPUTE_CAPABILITIES", "8.6")),
        "sm_89 compute_89"
    );
    assert_eq!(
        built(explain("--cuda-compute-capabilities 8.9", "--cuda-compute-capabilities=9.0")),
        "sm_90",
        "the pair beats everything"
    );
}

#[test]
fn the_first_matching_rule_wins_in_a_file_saved_on_windows() {
    let sandbox = Sandbox::new();
    let policy = "\u{feff}cuda-compute-capabilities = '8.0; 9.0'\n[[rule]]\nfiles = ['**/hopper/*.cu']\ncuda-compute-capabilities = '9.0a'\n[[rule]]\nfiles = 'old*.cu'\non-conflict = 'Keep'\n";
    sandbox.write("policy.toml", policy.replace('\n', "\r\n"));
    let explain = |call: &str| sandbox.tool(&format!("explain --json --config policy.toml -- -arch=sm_75 -c {call}"));
    assert_eq!(built(explain("k.cu")), "sm_80 sm_90");
    assert_eq!(built(explain("build/../hopper/old.cu")), "sm_90a");
    assert_eq!(built(explain("src/old.cu")), "sm_75 compute_75");
    assert!(explain("src/old.cu").ok().strings("/warnings").is_empty());
    explain("k.cu hopper/k.cu").ok().says(&["in separate calls"]);
}

#[test]
fn a_bad_file_is_refused_with_its_line() {
    let sandbox = Sandbox::new();
    for (text, parts) in [
        ("\ncuda_compute_capabilities = '8.0'", &["line 2", "did you mean cuda-compute-capabilities"][..]),
        ("\n\ncuda-compute-capabilities = 8.0,9.0", &["policy.toml, line 3"]),
        ("cuda-compute-capabilities = [8.10]", &["line 1", "'8.10'", "8.1?"]),
        ("cudart = 'none'\rnvcc = 'x'", &["line 1", "\\rnvcc"]),
        ("cudart = true", &["boolean"]),
        ("cudart = 'hybrid'", &["static, shared, none"]),
        ("min-driver = 12.4", &["'12.4'", "550"]),
        ("[rule]\nfiles = ['*.cu']", &["[[rule]]"]),
        ("[[rule]]\non-conflict = 'keep'", &["names no files"]),
        ("[[rule]]\nfile = ['*.cu']", &["line 2", "did you mean files"]),
        ("[[rule]]\nfiles = ['{a']", &["'{a' is not a glob"]),
        ("[[rule]]\nfiles = ['*.cu']\ncudart = 'shared'", &["line 3", "above the first [[rule]]"]),
    ] {
        sandbox.write("policy.toml", text);
        sandbox.tool("explain --config policy.toml").refuses(parts);
    }
    sandbox.write("policy.toml", b"\xff\xfec\0");
    sandbox.tool("explain --config policy.toml").refuses(&["UTF-8"]);
    sandbox.tool("explain --config /dev/zero").refuses(&["1 MiB"]);
}

#[test]
fn a_toolkit_that_does_not_fit_is_refused_with_the_way_out() {
    let sandbox = Sandbox::new();
    let nvcc = sandbox.toolkit.nvcc();
    for (settings, parts) in [
        ("--cuda-compute-capabilities=7.0", ["7.0", "CUDA 12 toolkit"]),
        ("--cuda-compute-capabilities=8.0 --cuda-ptx-architectures=10.1", ["10.1", "called 11.0 from CUDA 13"]),
        ("--cuda-compute-capabilities=8.5", ["8.5", "choose from 7.5, 8.0"]),
        ("--cuda-compute-capabilities=8.0 --cuda-version=12", ["cuda-version is 12", "nvcc setting"]),
        ("--cuda-compute-capabilities=8.0 --min-driver=550", ["needs driver 580.65.06", "min-driver is 550"]),
    ] {
        sandbox
            .tool(&format!("install {settings} shim"))
            .refuses(&[&parts[..], &[nvcc.to_str().unwrap(), "CUDA 13."]].concat());
        assert!(!sandbox.path("shim").exists());
    }
    sandbox.shim("--dryrun -c plain.cu").setting("CUDA_VERSION", "13.0").refuses(&["cuda-version is 13.0"]);
    sandbox.install("--cuda-version=13 --min-driver=580").says(&["warning", "PTX needs driver"]);
    sandbox.tool("install --cuda-compute-capabilities=8.0 --min-driver=580 shim").quietly();
}

#[test]
fn cudart_and_the_host_compiler_apply_only_where_the_build_is_silent() {
    let sandbox = Sandbox::new();
    let added = |call: &str, variables: &[(&str, &str)]| {
        let arguments = sandbox
            .tool(&format!("explain --json --cudart=SHARED --host-compiler=/opt/g++ -- a.o {call}"))
            .envs(variables.to_vec())
            .ok()
            .strings("/args");
        ["-cudart=shared", "/opt/g++"].map(|word| arguments.iter().any(|argument| argument == word))
    };
    assert_eq!(added("", &[]), [true, true]);
    assert_eq!(added("--cudart static --compiler-bindir=g++", &[]), [false, false]);
    assert_eq!(added("-lm,cudart_static", &[("NVCC_PREPEND_FLAGS", "-ccbin=g++")]), [false, false]);
    assert_eq!(added("", &[("NVCC_CCBIN", "g++")]), [true, false]);
}

/// The toolkit's real device query runs against this driver, which has three GPUs.
const DRIVER: &str = "#include <stdlib.h>
int cuInit(int flags) { const char *visible = getenv(\"CUDA_VISIBLE_DEVICES\"); return visible && !*visible ? 100 : 0; }
int cuDeviceGetCount(int *count) { *count = 3; return 0; }
int cuDeviceGet(int *device, int index) { *device = index; return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { *value = which == 75 ? 9 - device % 2 : 6 * (device % 2); return 0; }
int cuGetErrorName(int error, const char **name) { *name = \"CUDA_ERROR_NO_DEVICE\"; return 0; }";

#[test]
fn native_is_every_visible_gpu_and_never_a_default() {
    let sandbox = Sandbox::new();
    sandbox.write("driver.c", DRIVER);
    sandbox.line("gcc -shared -fPIC driver.c -o libcuda.so.1").ok();
    let native = || {
        sandbox
            .tool("explain --json --cuda-compute-capabilities=native -- -c k.cu")
            .env("LD_LIBRARY_PATH", sandbox.path(""))
    };
    assert_eq!(built(native()), "sm_86 sm_90 compute_90");
    native().env("CUDA_VISIBLE_DEVICES", "").refuses(&["no GPU is visible", "CUDA_VISIBLE_DEVICES"]);

    // A toolkit without the query leaves nvidia-smi, which knows nothing of the variable.
    sandbox.script("tools/nvidia-smi", "printf 'GPU-a, 8.0\\nGPU-b, 12.0\\n'");
    let run = native().env("PATH", sandbox.search_path(&["tools"])).setting("NVCC", sandbox.recorder());
    assert_eq!(built(run.env("CUDA_VISIBLE_DEVICES", "1")), "sm_120 compute_120");
}

#[test]
fn every_command_gives_the_answer_that_nvcc_gets() {
    let sandbox = Sandbox::new();
    let under_run = |line: &str| sandbox.under_run(&format!("env NVCC_SHIM_CUDART=shared {line}")).ok();
    under_run("nvcc -c plain.cu");
    let explained = under_run("nvcc-shim explain --json -- -c plain.cu");
    assert_eq!(explained.never_says("cudart").strings("/built").join(" "), sandbox.images("plain.o"));
    assert_eq!(under_run("nvcc-shim verify --json plain.o").strings("/policy"), explained.strings("/built"));
    let in_force = &under_run("nvcc-shim doctor --json").json()["in_force"];
    assert!(in_force["cuda-compute-capabilities"]["value"] == "8.0,9.0" && in_force["cudart"].is_null());
    under_run("nvcc-shim explain --on-conflict=keep -- -c k.cu").says(&["SASS 8.0,9.0 and PTX 9.0, on-conflict=keep"]);
}

#[test]
fn a_slip_in_a_pattern_or_the_log_level_is_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("policy.toml", "[[rule]]\nfiles = ['src/**.cu']\non-conflict = 'keep'");
    sandbox.install("--config policy.toml --journal journal").says(&["rule 1", "Write \"src/**/*.cu\""]);
    sandbox.installed("-c plain.cu").setting("LOG", "yes").warns(&["NVCC_SHIM_LOG", "'yes'"]);
    sandbox.tool("report journal").ok().says(&["Unused patterns", "**/src/**.cu"]);
}

#[test]
fn an_easyconfig_section_applies_only_to_its_own_and_is_always_checked() {
    let sandbox = Sandbox::new();
    let section = "[[easyconfig]]\nnames = ['GROMACS-2024*']\ncuda-compute-capabilities = '8.6'\n";
    sandbox.write("policy.toml", format!("{section}[[easyconfig.rule]]\nfiles = ['j.cu']\non-conflict = 'keep'"));
    let explain = |options: &str| sandbox.tool(&format!("explain --config policy.toml {POLICY} {options} -- -c j.cu"));
    explain("--easyconfig gromacs-2024.1").ok().says(&["SASS 8.6 and PTX 9.0, on-conflict=keep (rule 1)"]);
    for others in ["", "--easyconfig GROMACS-2023"] {
        explain(others).ok().says(&["SASS 8.0,9.0 and PTX 9.0, on-conflict=replace"]);
    }
    for (text, part) in [
        (section.replace("8.6", "Ampere"), "line 3"),
        (section.replace("names", "name"), "did you mean names"),
        (section.replace("'GROMACS-2024*'", ""), "has no names"),
        (section.replace("[[easyconfig]]", "[easyconfig]"), "double brackets"),
    ] {
        sandbox.write("policy.toml", text);
        explain("").refuses(&[part]);
    }
}
