//! A real `eb`, with Lmod and RPATH linking, on projects that hard-code sm_75.

use crate::support::{EXACT, PROGRAM, Run, Sandbox, repository, tool};

/// The directories under `.tools`, the newest last.
const VERSIONS: [&str; 3] = ["easybuild-4.9.4", "easybuild-5.2.0", "venv"];
const STRICT: &str = "--cuda-sanity-check-strict --cuda-sanity-check-error-on-failed-checks";
const CAPABILITIES: &str = "--cuda-compute-capabilities=8.0,9.0";

struct Site {
    sandbox: Sandbox,
    version: &'static str,
}

impl Site {
    fn new(version: &'static str) -> Self {
        let sandbox = Sandbox::new();
        let root = sandbox.toolkit.root.display();
        let external = format!("prepend_path('PATH', '{root}/bin')\nsetenv('CUDA_HOME', '{root}')\n");
        let own = format!(
            "prepend_path('CMAKE_PREFIX_PATH', '{root}')\nsetenv('EBROOTCUDA', '{root}')\nsetenv('EBVERSIONCUDA', '13')"
        );
        for (module, text) in [
            ("cudatoolkit/13", external.clone()),
            ("CUDA/13", external + &own),
            ("GCC/12.2.0", "setenv('EBROOTGCC', '/usr')\nsetenv('EBVERSIONGCC', '12.2.0')".into()),
            (
                "gcccuda/2030",
                "load(\"GCC/12.2.0\")\nload(\"CUDA/13\")\nsetenv('EBROOTGCCCUDA', '/')\nsetenv('EBVERSIONGCCCUDA', '2030')"
                    .into(),
            ),
        ] {
            sandbox.write(format!("site/modules/all/{module}.lua"), text);
        }
        sandbox.project("easybuild");
        sandbox
            .shell("mkdir sources && tar -czf sources/cuda-samples.tar.gz -C \"$0\" cuda-samples")
            .arg(repository(""))
            .ok();
        sandbox.shell("nvcc-shim easybuild-hook > hooks.py").ok();
        Self { sandbox, version }
    }

    fn each() -> impl Iterator<Item = Self> {
        VERSIONS.into_iter().map(Self::new)
    }

    fn newest() -> Self {
        Self::new(VERSIONS[2])
    }

    /// Later lines of an easyconfig win.
    fn amend(&self, name: &str, lines: &str) {
        let path = format!("easybuild/{name}-1.0.eb");
        self.sandbox.write(&path, self.sandbox.read(&path) + lines + "\n");
    }

    /// Neither nvcc nor nvcc-shim is on its `PATH`.
    fn eb(&self, name: &str, options: &str) -> Run {
        let at = |path| self.sandbox.at(path);
        let line = format!(
            "eb easybuild/{name}-1.0.eb --prefix={} --sourcepath={} --robot-paths=easybuild --tmpdir={} --rebuild \
             --allow-use-as-root-and-accept-consequences --ignore-checksums --rpath --disable-trace --parallel=2 \
             --include-easyblocks=easybuild/generic/makeextension.py {options}",
            at("site"),
            at("sources"),
            at("tmp")
        );
        let path = format!("{}/bin:{}:/usr/bin:/bin", tool(self.version).display(), tool("venv/bin").display());
        // EasyBuild would look for a newer config.guess; a proxy that is not there keeps it off the network.
        let run =
            self.sandbox.line(&line).env("https_proxy", "http://127.0.0.1:9").env("PATH", path).env("USER", "builder");
        run.env("LMOD_CMD", "/usr/share/lmod/lmod/libexec/lmod").env("MODULEPATH", at("site/modules/all"))
    }

    /// With the hooks, and as strictly as the version can.
    fn build(&self, name: &str, options: &str) -> Run {
        let strict = if self.version == VERSIONS[0] { "--experimental" } else { STRICT };
        self.eb(name, &format!("--hooks=hooks.py {strict} {options}"))
    }

    fn installed(&self, name: &str, file: &str) -> String {
        self.sandbox.images(self.sandbox.shell(&format!("ls site/software/{name}/1.0*/{file}")).ok().stdout.trim())
    }

    fn builds_exactly(&self, name: &str, run: Run, programs: &[&str]) {
        run.ok().never_says("nvcc-shim");
        for program in programs {
            assert_eq!(self.installed(name, &format!("bin/{program}")), EXACT, "{program} on {}", self.version);
        }
        let log = self.sandbox.shell(&format!("cat site/software/{name}/1.0*/easybuild/*.log")).ok();
        log.says(&["nvcc-shim verify: PASS", "Dropped: sm_75"]);
        let traces = "grep -rl nvcc-shim site/software site/modules --exclude='*.log' --exclude='*test_report*' --exclude-dir=reprod";
        self.sandbox.shell(traces).exits(1);
        assert!(!self.sandbox.path("site/software/.nvcc-shim").exists());
    }
}

#[test]
fn a_main_build_with_iterations() {
    for site in Site::each() {
        site.amend("CMakeSample", "buildopts = 'plain'\ninstall_cmd = 'install -D plain %(installdir)s/bin/plain'");
        site.amend("CMakeSample", "installopts = ['', '&& cp plain %(installdir)s/bin/second']");
        site.builds_exactly("CMakeSample", site.build("CMakeSample", CAPABILITIES), &["plain", "second"]);
    }
}

#[test]
fn extensions_in_turn_and_in_parallel() {
    for site in Site::each() {
        for option in ["", "--parallel-extensions-install"] {
            let run = site.build("ExtensionSample", &format!("{CAPABILITIES} {option}"));
            site.builds_exactly("ExtensionSample", run, &["plain", "second"]);
        }
    }
}

#[test]
fn cuda_in_the_toolchain_however_a_makefile_names_nvcc() {
    for site in Site::each() {
        site.amend("MakeSample", "dependencies = []\ntoolchain = {'name': 'gcccuda', 'version': '2030'}");
        site.builds_exactly("MakeSample", site.build("MakeSample", ""), &["plain", "by-path", "by-ebroot"]);
    }
}

#[test]
fn cuda_as_an_external_module_or_filtered_out() {
    const ONLY_MAKE: &str = "buildopts = ''\nfiles_to_copy = [(['plain'], 'bin')]";
    for site in Site::each() {
        site.amend("MakeSample", ONLY_MAKE);
        let filtered = site.build("MakeSample", "--filter-deps=CUDA").env("CUDA_HOME", &site.sandbox.toolkit.root);
        site.builds_exactly("MakeSample", filtered, &["plain"]);
        site.amend("MakeSample", "dependencies = [('cudatoolkit/13', EXTERNAL_MODULE)]");
        site.builds_exactly("MakeSample", site.build("MakeSample", ""), &["plain"]);
    }
}

#[test]
fn with_appended_flags_alone_easybuilds_own_check_fails() {
    let site = Site::newest();
    let flags = "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=[sm_90,compute_90]";
    let ran = site.eb("MakeSample", STRICT).env("NVCC_APPEND_FLAGS", flags).fails();
    ran.says(&["Sanity check failed", "Files with additional CUDA device code"]);
}

#[test]
fn without_cuda_or_capabilities_the_hooks_do_nothing() {
    let site = Site::new(VERSIONS[0]);
    site.sandbox.write(
        "easybuild/Other-1.0.eb",
        "easyblock = 'Bundle'\nname = 'Other'\nversion = '1.0'\nhomepage = description = 'none'\ntoolchain = SYSTEM\n",
    );
    site.build("Other", CAPABILITIES).ok();
    site.amend("MakeSample", "cuda_compute_capabilities = []");
    site.build("MakeSample", "").ok();
    assert_eq!(site.installed("MakeSample", "bin/plain"), "sm_75");
    site.sandbox.shell("ls site/software/*/*/easybuild/*.jsonl").fails();
}

#[test]
fn a_site_that_names_nvcc_gets_the_mirror_and_no_trace_of_it() {
    let site = Site::newest();
    let cleared = "env -i PATH=$PATH LIBRARY_PATH=$LIBRARY_PATH make CUDA_HOME=$CUDA_HOME";
    let link =
        "nvcc -c -arch=sm_75 ../kernels/report_arch.cu && g++ report_arch.o -L$CUDA_HOME/lib64 -lcudart -o by-path";
    site.amend(
        "MakeSample",
        &format!("build_cmd = '{cleared}'\nbuildopts = '&& {link}'\nfiles_to_copy = [(['plain', 'by-path'], 'bin')]"),
    );
    let build = || site.build("MakeSample", "").setting("NVCC", "nvcc");
    site.builds_exactly("MakeSample", build(), &["plain", "by-path"]);
    site.amend("MakeSample", "postinstallcmds = ['echo $CUDA_HOME > %(installdir)s/config']");
    build().ok().says(&["these files name", "1.0/config"]);
    site.sandbox
        .shell("\"$(cat site/software/MakeSample/1.0/config)/bin/nvcc\" --dryrun -c plain.cu")
        .ok()
        .never_says("nvcc-shim:");
}

#[test]
fn one_verdict_stands() {
    let site = Site::newest();
    let build = |flags: &str, options: &str| {
        site.amend(
            "MakeSample",
            &format!(
                "build_cmd = 'nvcc {flags} -o plain && true'\nbuildopts = ''\nfiles_to_copy = [(['plain'], 'bin')]"
            ),
        );
        site.eb("MakeSample", &format!("--hooks=hooks.py {options}"))
    };
    let special =
        "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90a,code=sm_90a ../kernels/hopper_guarded.cu";
    build(special, STRICT).ok().says(&["Not the policy's targets", "hopper_guarded.cu"]);

    let two_files = "-c -arch=sm_90 ../kernels/needs_hopper.cu && nvcc needs_hopper.o ../kernels/report_arch.cu";
    build(two_files, "").ok().says(&["needs_hopper.cu gets", "needs Hopper", "has no code for 8.0"]);
    build(two_files, STRICT).fails().says(&["has no code for 8.0"]);
    build(two_files, &format!("{STRICT} --sanity-check-only")).fails().says(&["has no code for 8.0"]);
}

#[test]
fn a_vendors_binary_is_audited_and_a_damaged_file_only_warns() {
    let site = Site::newest();
    site.amend("ExtensionSample", "check_readelf_rpath = False");
    let library = tool("vendor/unpacked/nvidia/cu13/lib/libnvjpeg.so.13");
    let commands = format!(
        "'install -pD {} %(installdir)s/lib/libvendor.so', 'head -c 5000 /bin/sh > %(installdir)s/cut'",
        library.display()
    );
    site.amend(
        "ExtensionSample",
        &format!(
            "exts_list = []\nsanity_check_paths = {{'files': ['cut'], 'dirs': []}}\npostinstallcmds = [{commands}]"
        ),
    );
    site.build("ExtensionSample", CAPABILITIES).ok().says(&[
        "nothing was compiled under the shim",
        "nvcc setting",
        "Not read: 1 file",
    ]);
    // A file that the build itself may have made is left to EasyBuild's own check.
    site.amend("ExtensionSample", "postinstallcmds += ['touch %(installdir)s/lib/libvendor.so']");
    site.build("ExtensionSample", CAPABILITIES).fails().says(&["Files with additional CUDA device code"]);
    site.build("ExtensionSample", "--cuda-compute-capabilities=3.5").fails().says(&["no kernel image"]);
}

const SITE_HOOKS: &str = "
def start_hook(): print('the site starts')
def pre_module_hook(self): print('the site is at the module')
def pre_run_shell_cmd_hook(cmd, **kwargs): return cmd.replace('make', 'touch by-site; make', 1) if 'nvcc' in cmd else None
def module_write_hook(self, path, text): return text + '-- by the site'
";

#[test]
fn a_sites_own_hooks_run_first_and_one_easyconfig_has_its_own_settings() {
    for site in [Site::new(VERSIONS[0]), Site::newest()] {
        site.sandbox.write("it's mine/hooks.py", SITE_HOOKS);
        site.sandbox.shell("nvcc-shim easybuild-hook --with \"it's mine/hooks.py\" > hooks.py").ok();
        site.sandbox.tool("easybuild-hook --with hooks.py").refuses(&["holds nvcc-shim's hooks"]);
        let own = "[[easyconfig]]\nnames = ['Other-*']\non-conflict = 'error'\n\
                   [[easyconfig]]\nnames = ['MakeSample-1*']\ncuda-ptx-architectures = '8.0'";
        site.sandbox.write("policy.toml", format!("cuda-ptx-architectures = '9.0'\n{own}"));
        site.amend("MakeSample", "files_to_copy += ['by-site']");
        let ran = site.build("MakeSample", "").setting("CONFIG", site.sandbox.path("policy.toml")).ok();
        ran.says(&["the site starts", "the site is at the module"]).never_says("nvcc-shim");
        assert_eq!(site.installed("MakeSample", "bin/plain"), "sm_80 sm_90 compute_80");
        assert!(site.sandbox.read("site/modules/all/MakeSample/1.0.lua").ends_with("by the site"));
    }
}

#[test]
fn hooks_printed_on_another_machine_use_the_program_on_path() {
    let site = Site::newest();
    site.sandbox.program("foreign", "no program for this machine");
    site.sandbox.write("hooks.py", site.sandbox.read("hooks.py").replace(PROGRAM, &site.sandbox.at("foreign")));
    let path = format!("{}:{}:/usr/bin:/bin", tool("venv/bin").display(), site.sandbox.at("tool"));
    site.builds_exactly("MakeSample", site.build("MakeSample", "").env("PATH", path), &["plain"]);
}

#[test]
fn capabilities_as_a_string_a_late_module_and_a_command_that_fails() {
    let site = Site::newest();
    site.sandbox.write("site/modules/all/late/1.lua", "prepend_path('LD_PRELOAD', '')");
    let own = "def post_build_hook(self, *args, **kwargs):\n    import os\n    self.modules_tool.load(['late/1'])\n    \
               assert 'nvcc-shim' not in os.environ.get('LD_PRELOAD', '')\n";
    site.sandbox.write("own.py", own);
    site.sandbox.shell("nvcc-shim easybuild-hook --with own.py > hooks.py").ok();
    site.amend("MakeSample", "cuda_compute_capabilities = '8.0'\nbuildopts = ''\nfiles_to_copy = [(['plain'], 'bin')]");
    site.eb("MakeSample", "--hooks=hooks.py").ok();
    assert_eq!(site.installed("MakeSample", "bin/plain"), "sm_80 compute_80");
    site.sandbox
        .shell("grep -rl intercept.so site/modules site/software --exclude='*.log' --exclude-dir=reprod")
        .exits(1);

    site.amend("MakeSample", "buildopts = 'no-such-target'");
    site.eb("MakeSample", "--hooks=hooks.py").fails().says(&["'make ...' failed"]).never_says("'eval");
}
