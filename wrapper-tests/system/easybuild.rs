//! A real `eb`, with Lmod, on projects that hard-code sm_75.

use crate::support::{EXACT, Run, Sandbox, repository};

const STRICT: &str = "--cuda-sanity-check-strict --cuda-sanity-check-error-on-failed-checks";
const CAPABILITIES: &str = "--cuda-compute-capabilities=8.0,9.0";

fn site() -> Sandbox {
    let sandbox = Sandbox::new();
    let root = sandbox.toolkit.root.display();
    let variables = ["CUDA_HOME", "CUDA_ROOT", "CUDA_PATH", "EBROOTCUDA"]
        .map(|name| format!("setenv('{name}', '{root}')\n"))
        .concat();
    let module = format!(
        "prepend_path('PATH', '{root}/bin')\nprepend_path('CMAKE_PREFIX_PATH', '{root}')\nsetenv('EBVERSIONCUDA', '13')\n{variables}"
    );
    sandbox.write("site/modules/all/CUDA/13.lua", module);
    sandbox.project("easybuild");
    sandbox.shell("mkdir sources && tar -czf sources/cuda-samples.tar.gz -C \"$0\" cuda-samples && nvcc-shim easybuild-hook > nvcc_shim_hooks.py").arg(repository("")).ok();
    sandbox
}

/// Neither nvcc nor nvcc-shim is on its `PATH`.
fn eb(sandbox: &Sandbox, name: &str, options: &str) -> Run {
    let site = format!(
        "--prefix={} --sourcepath={} --robot=easybuild --tmpdir={}",
        sandbox.at("site"),
        sandbox.at("sources"),
        sandbox.at("tmp")
    );
    let run = sandbox.line(&format!("eb easybuild/{name}-1.0.eb {site} --allow-use-as-root-and-accept-consequences --ignore-checksums --disable-rpath --disable-trace --include-easyblocks=easybuild/generic/makeextension.py {options}"));
    let path = format!("{}:/usr/bin:/bin", crate::support::tool("venv/bin").display());
    // EasyBuild would look for a newer config.guess; a proxy that is not there keeps it off the network.
    run.env("https_proxy", "http://127.0.0.1:9")
        .env("PATH", path)
        .env("LMOD_CMD", "/usr/share/lmod/lmod/libexec/lmod")
        .env("MODULEPATH", sandbox.path("site/modules/all"))
        .env("USER", "builder")
}

fn log(sandbox: &Sandbox, name: &str) -> String {
    sandbox.shell(&format!("cat site/software/{name}/1.0/easybuild/*.log")).ok().stdout
}

fn builds_exactly(name: &str, options: &str, programs: &[&str]) {
    let sandbox = site();
    eb(&sandbox, name, &format!("--hooks=nvcc_shim_hooks.py {STRICT} {options}")).ok().never_says("nvcc-shim");
    for program in programs {
        assert_eq!(sandbox.images(&format!("site/software/{name}/1.0/bin/{program}")), EXACT, "{program}");
    }
    let log = log(&sandbox, name);
    assert!(
        log.contains("nvcc-shim verify: PASS") && log.contains("Dropped: sm_75") && log.contains("CUDA sanity check")
    );
    assert!(!sandbox.read(format!("site/modules/all/{name}/1.0.lua")).contains("nvcc-shim"));
    assert!(!sandbox.path(format!("site/software/.nvcc-shim/{name}/1.0")).exists());
}

#[test]
fn a_cmake_project_gets_exactly_the_policy() {
    builds_exactly("CMakeSample", CAPABILITIES, &["plain"]);
}

#[test]
fn a_makefile_project_gets_its_easyconfigs_capabilities_however_it_names_nvcc() {
    builds_exactly("MakeSample", "", &["plain", "by-path", "by-ebroot"]);
}

#[test]
fn an_extension_gets_exactly_the_policy() {
    builds_exactly("ExtensionSample", CAPABILITIES, &["plain"]);
    builds_exactly("ExtensionSample", &format!("{CAPABILITIES} --parallel-extensions-install"), &["plain"]);
}

#[test]
fn with_appended_flags_alone_easybuilds_own_check_fails() {
    let sandbox = site();
    let flags = "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=[sm_90,compute_90]";
    for name in ["CMakeSample", "MakeSample", "ExtensionSample"] {
        eb(&sandbox, name, &format!("{STRICT} {CAPABILITIES}"))
            .env("NVCC_APPEND_FLAGS", flags)
            .fails()
            .says(&["Sanity check failed", "Files with additional CUDA device code"]);
    }
}

#[test]
fn without_cuda_or_capabilities_the_hooks_do_nothing() {
    let sandbox = site();
    sandbox.write(
        "easybuild/NoCuda-1.0.eb",
        sandbox.read("easybuild/CUDA-13.eb").replace("'CUDA'", "'NoCuda'").replace("'13'", "'1.0'"),
    );
    eb(&sandbox, "NoCuda", &format!("--hooks=nvcc_shim_hooks.py {CAPABILITIES}")).ok();
    sandbox.write(
        "easybuild/MakeSample-1.0.eb",
        sandbox.read("easybuild/MakeSample-1.0.eb").replace("cuda_compute_capabilities", "# none"),
    );
    eb(&sandbox, "MakeSample", "--hooks=nvcc_shim_hooks.py").ok();
    assert_eq!(sandbox.images("site/software/MakeSample/1.0/bin/plain"), "sm_75");
    assert!(!sandbox.path("site/software/.nvcc-shim").exists());
}

/// A site's own hooks file, which calls ours.
const SITE_HOOKS: &str = "import os, sys
sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
import nvcc_shim_hooks
from nvcc_shim_hooks import module_write_hook, post_easyblock_hook, pre_module_hook, pre_run_shell_cmd_hook, pre_sanitycheck_hook
def post_prepare_hook(self, *args, **kwargs):
    print('the site was here')
    nvcc_shim_hooks.post_prepare_hook(self, *args, **kwargs)
";

#[test]
fn a_site_sets_the_rest_and_hears_of_kept_paths_and_misses() {
    let sandbox = site();
    sandbox.write("site_hooks.py", SITE_HOOKS);
    sandbox.write("policy.toml", "cuda-ptx-architectures = '8.0,9.0'");
    sandbox.real("-c plain.cu -arch=sm_75 -o prebuilt.o").ok();
    let extra = format!(
        "postinstallcmds = ['echo $CUDA_HOME > %(installdir)s/config', 'cp {} %(installdir)s']\n",
        sandbox.at("prebuilt.o")
    );
    sandbox.write("easybuild/CMakeSample-1.0.eb", sandbox.read("easybuild/CMakeSample-1.0.eb") + &extra);
    let build = |options: &str| {
        eb(&sandbox, "CMakeSample", &format!("--hooks=site_hooks.py {CAPABILITIES} {options}"))
            .setting("CONFIG", sandbox.path("policy.toml"))
    };

    // EasyBuild's own check skips object files, so only verify can object, and by default it only warns.
    build("").ok().says(&[
        "the site was here",
        "these files name",
        "1.0/config",
        "nvcc-shim verify: FAIL",
        "prebuilt.o",
    ]);
    assert_eq!(sandbox.images("site/software/CMakeSample/1.0/bin/plain"), "sm_80 sm_90 compute_80 compute_90");
    sandbox
        .shell("\"$(cat site/software/CMakeSample/1.0/config)/bin/nvcc\" --dryrun -c plain.cu")
        .ok()
        .never_says("nvcc-shim:");
    build(&format!("--sanity-check-only {STRICT}")).fails().says(&["prebuilt.o"]);
    sandbox.write(
        "easybuild/CMakeSample-1.0.eb",
        sandbox.read("easybuild/CMakeSample-1.0.eb") + "cuda_sanity_ignore_files = ['prebuilt.o']\n",
    );
    build(&format!("--sanity-check-only {STRICT}")).ok();
}
