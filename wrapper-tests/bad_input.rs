//! What the shim refuses: one message with the value, its origin and the remedy, and nvcc does not run.

use crate::support::{POLICY, Sandbox};

#[test]
fn a_bad_call_is_refused_before_nvcc_runs() {
    let sandbox = Sandbox::new();
    let recorder = sandbox.recorder();
    sandbox.write("self.rsp", "-optf self.rsp");
    sandbox.write("spelt.rsp", "-optf ./spelt.rsp");
    sandbox.write("open.rsp", "-arch=sm_75 -o");
    sandbox.write("quote.rsp", "-DX=\"a");
    (1..=16).for_each(|depth| sandbox.write(format!("{depth}.rsp"), format!("-optf {}.rsp", depth + 1)));
    sandbox.line("mkfifo pipe.rsp").ok();
    let shim = |line: &str| sandbox.shim(&format!("-c k.cu {line}")).setting("NVCC", &recorder);
    for (line, parts) in [
        ("-optf absent.rsp", &["absent.rsp", "command line", "No such file"][..]),
        ("-optf bare", &["'bare'", "directory"]),
        ("-optf self.rsp", &["self.rsp", "remove the loop"]),
        ("-optf spelt.rsp", &["spelt.rsp", "remove the loop"]),
        ("-optf 1.rsp", &["16.rsp", "limit of 15"]),
        ("-optf open.rsp k.o", &["open.rsp", "'-o' needs a value"]),
        ("-optf quote.rsp", &["quote.rsp", "stray '\"'"]),
        ("-optf pipe.rsp", &["pipe.rsp", "nothing writes"]),
        ("-optf /dev/zero", &["/dev/zero", "16 MiB"]),
        ("-gencode -DFOO", &["-gencode", "-DFOO"]),
        ("-arch other.cu", &["-arch", "other.cu"]),
        ("-arch", &["'-arch' needs a value"]),
        ("'-gencode=arch=compute_80,code=\"sm_80'", &["stray '\"'"]),
        ("--cuda-compute-capabilities=Ampere", &["--cuda-compute-capabilities", "'Ampere'", "8.0,8.6"]),
    ] {
        shim(line).refuses(parts);
    }
    for (variable, value, parts) in [
        ("NVCC_APPEND_FLAGS", "-DX=\"a", &["NVCC_APPEND_FLAGS", "stray"][..]),
        (
            "NVCC_PREPEND_FLAGS",
            "--cuda-ptx-architectures=9.0",
            &["NVCC_PREPEND_FLAGS", "--cuda-ptx-architectures", "NVCC_SHIM_"],
        ),
        ("NVCC_SHIM_CUDA_COMPUTE_CAPABILITIES", "8.0,9", &["NVCC_SHIM_CUDA_COMPUTE_CAPABILITIES", "'9'", "9.0?"]),
        ("NVCC_SHIM_CUDA_COMPUTE_CAPABILITY", "8.0", &["did you mean NVCC_SHIM_CUDA_COMPUTE_CAPABILITIES"]),
        ("NVCC_SHIM_ON_CONFLICT", "replce", &["'replce'", "did you mean replace"]),
        ("NVCC_SHIM_CONFIG", "absent.toml", &["NVCC_SHIM_CONFIG", "absent.toml"]),
        ("NVCC_SHIM_LAUNCHER", "no-such-cache", &["launcher", "no-such-cache"]),
        ("NVCC_SHIM_NVCC", "absent/nvcc", &["NVCC_SHIM_NVCC", "absent/nvcc", "does not exist"]),
        ("NVCC_SHIM_NVCC", "bare/nvcc", &["bare/nvcc", "is a shim"]),
    ] {
        shim("").env(variable, value).refuses(parts);
    }
    sandbox.bare("k.cu").setting("NVCC", &recorder).env("NVCC_APPEND_FLAGS", POLICY).refuses(&["NVCC_APPEND_FLAGS"]);
    assert!(!sandbox.path("argv").exists());
}

#[test]
fn with_no_real_nvcc_the_message_says_where_it_looked() {
    let sandbox = Sandbox::new();
    let run = sandbox.shim("--version").env("PATH", sandbox.at("bare"));
    // The last place to look is the machine's own.
    let last_resort = "/usr/local/cuda/bin/nvcc";
    if std::path::Path::new(last_resort).exists() {
        assert_eq!(run.quietly().stdout, sandbox.command(last_resort).arg("--version").ok().stdout);
    } else {
        run.refuses(&[
            "no real nvcc on PATH, under CUDA_HOME, CUDA_PATH, /usr/local/cuda or /opt/cuda",
            "load a CUDA toolkit, name its nvcc with NVCC_SHIM_NVCC or --nvcc, or let run --nvcc=auto fetch one",
        ]);
    }
}
