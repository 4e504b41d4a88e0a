//! What the test programs share: scratch directories, the real tools, and reading their output.

// Each test program uses its own part.
#![allow(dead_code)]

pub mod dryrun;
mod examples;
mod fixture;
mod run;
mod toolkit;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

pub use examples::run_examples;
pub use run::{Ran, Run};
pub use toolkit::{Toolkit, images};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_nvcc-shim");
/// The policy of most tests, and what it must leave in a binary.
pub const POLICY: &str = "--cuda-compute-capabilities=8.0,9.0 --cuda-ptx-architectures=9.0";
pub const EXACT: &str = "sm_80 sm_90 compute_90";
/// The same, as a build would ask for it.
pub const GOOD: &str = "G(80,sm_80) G(90,[sm_90,compute_90])";
/// Gives `guarded.cu` a body for `sm_90a` alone.
pub const HOPPER: &str = "'-DGUARD=defined(__CUDA_ARCH_FEAT_SM90_ALL)'";

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Returns the path of something that `make` installs under `.tools`. If it is missing, the test fails.
pub fn tool(path: &str) -> PathBuf {
    let path = repository(".tools").join(path);
    assert!(path.exists(), "{} is missing; run the tests with make test or make test-all", path.display());
    path
}

/// Splits a command line as a shell would. `G(80,sm_90)` is short for `-gencode arch=compute_80,code=sm_90`.
pub fn words(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    for word in shlex::split(line).unwrap() {
        match word.strip_prefix("G(").and_then(|rest| rest.strip_suffix(')')?.split_once(',')) {
            Some((arch, code)) => words.extend(["-gencode".into(), format!("arch=compute_{arch},code={code}")]),
            None => words.push(word),
        }
    }
    words
}

/// A scratch directory with the sample kernels in it, a bare shim in `bare/`, and a toolkit on `PATH`.
pub struct Sandbox {
    root: PathBuf,
    pub toolkit: Toolkit,
    _directory: tempfile::TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        Self::with(Toolkit::named("13"))
    }

    /// Returns a sandbox for each toolkit under test.
    pub fn each() -> impl Iterator<Item = Self> {
        Toolkit::under_test().into_iter().map(Self::with)
    }

    pub fn with(toolkit: Toolkit) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let sandbox = Self { root: directory.path().canonicalize().unwrap(), toolkit, _directory: directory };
        for kernel in fs::read_dir(repository("cuda-samples/kernels")).unwrap().flatten() {
            fs::copy(kernel.path(), sandbox.root.join(kernel.file_name())).unwrap();
        }
        sandbox.link(PROGRAM, "bare/nvcc");
        sandbox.link(PROGRAM, "tool/nvcc-shim");
        sandbox
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path).components().collect()
    }

    /// Returns a path inside the sandbox as text, for a command line.
    pub fn at(&self, path: &str) -> String {
        self.path(path).to_str().unwrap().into()
    }

    fn with_parent(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        fs::write(self.with_parent(path), contents).unwrap();
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&fs::read(self.path(path)).unwrap()).into_owned()
    }

    pub fn link(&self, target: impl AsRef<Path>, path: impl AsRef<Path>) {
        symlink(target, self.with_parent(path)).unwrap();
    }

    /// Copies a file with `cp`. If this process wrote a program itself, a parallel test could find it busy.
    pub fn copy(&self, from: impl AsRef<OsStr>, to: &str) {
        self.command("cp").arg(from).arg(self.with_parent(to)).ok();
    }

    pub fn program(&self, path: &str, contents: impl AsRef<[u8]>) {
        self.write("program.new", contents);
        fs::set_permissions(self.path("program.new"), fs::Permissions::from_mode(0o755)).unwrap();
        self.command("cp").arg("--remove-destination").arg("program.new").arg(self.with_parent(path)).ok();
    }

    pub fn script(&self, path: &str, body: &str) {
        self.program(path, format!("#!/bin/sh\n{body}\n"));
    }

    /// Builds the recording stand-in as `recorder/bin/nvcc`, with a profile beside it like a real compiler.
    pub fn recorder(&self) -> String {
        self.write("recorder/bin/nvcc.profile", "");
        self.command("gcc").arg(repository("wrapper-tests/support/recorder.c")).args(["-o", "recorder/bin/nvcc"]).ok();
        self.at("recorder/bin/nvcc")
    }

    /// Builds `tool/without-locks`, which runs a command as on a file system that has no locks.
    pub fn build_without_locks(&self) {
        let source = repository("wrapper-tests/support/without_locks.c");
        self.command("gcc").arg(source).args(["-o", "tool/without-locks"]).ok();
    }

    /// Returns the `argv` or the `environ` that the recorder got.
    pub fn recorded(&self, list: &str) -> Vec<Vec<u8>> {
        let bytes = fs::read(self.path(list)).unwrap();
        bytes[..bytes.len() - 1].split(|&byte| byte == 0).map(<[u8]>::to_vec).collect()
    }

    /// Makes a real virtual environment with the files by which a PyTorch is known. `cuda` is as in its `version.py`.
    /// Returns the directory of its packages.
    pub fn environment_with_pytorch(&self, name: &str, release: &str, cuda: &str) -> String {
        self.line(&format!("python3 -m venv --without-pip {name}")).ok();
        let packages = self.shell(&format!("echo {name}/lib/python*/site-packages")).ok().stdout.trim().to_owned();
        self.write(format!("{packages}/torch-{release}.dist-info/METADATA"), "");
        self.write(format!("{packages}/torch/version.py"), format!("cuda: Optional[str] = {cuda}\n"));
        packages
    }

    /// Copies a project from `cuda-samples`, beside the kernels that it refers to.
    pub fn project(&self, name: &str) {
        self.command("cp")
            .arg("-rn")
            .args([name, "kernels"].map(|part| repository("cuda-samples").join(part)))
            .arg(".")
            .ok();
    }

    pub fn with_project(name: &str) -> Self {
        let sandbox = Self::new();
        sandbox.project(name);
        sandbox
    }

    /// Builds with nothing in the environment but a `PATH` that has no nvcc.
    pub fn cmake_build(&self) -> Run {
        self.command(tool("venv/bin/cmake")).args(["--build", "build"]).env("PATH", "/usr/bin:/bin")
    }

    /// Prepares a command under `nvcc-shim run` with [`POLICY`].
    pub fn under_run(&self, line: &str) -> Run {
        self.tool(&format!("run {POLICY} -- {line}"))
    }

    /// Installs [`POLICY`], or what `settings` say instead, in `shim/`.
    pub fn install(&self, settings: &str) -> Ran {
        self.tool(&format!("install {POLICY} {settings} shim")).ok()
    }

    pub fn installed(&self, line: &str) -> Run {
        self.command(self.path("shim/bin/nvcc")).args(words(line))
    }

    pub fn verify(&self, line: &str) -> Run {
        self.tool(&format!("verify {POLICY} {line}"))
    }

    /// Returns a `PATH` that starts with the sandbox's directories `first`.
    pub fn search_path(&self, first: &[&str]) -> String {
        let rest =
            [self.path("tool"), self.toolkit.root.join("bin"), tool("venv/bin"), "/usr/bin".into(), "/bin".into()];
        std::env::join_paths(first.iter().map(|directory| self.path(directory)).chain(rest))
            .unwrap()
            .into_string()
            .unwrap()
    }

    /// Prepares a command in the sandbox. It gets none of this process's environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Run {
        Run::new(program, &self.root).env("PATH", self.search_path(&[])).env("HOME", self.path("home"))
    }

    pub fn line(&self, line: &str) -> Run {
        let words = words(line);
        self.command(&words[0]).args(&words[1..])
    }

    pub fn shell(&self, script: &str) -> Run {
        self.command("bash").arg("-c").arg(script)
    }

    pub fn tool(&self, line: &str) -> Run {
        self.command(PROGRAM).args(words(line))
    }

    pub fn real(&self, line: &str) -> Run {
        self.command(self.toolkit.nvcc()).arg("-Wno-deprecated-gpu-targets").args(words(line))
    }

    /// Prepares a call of the bare shim, with no settings.
    pub fn bare(&self, line: &str) -> Run {
        self.command(self.path("bare/nvcc")).args(words(line))
    }

    /// Prepares a call of the bare shim under [`POLICY`].
    pub fn shim(&self, line: &str) -> Run {
        self.bare(line).setting("CUDA_COMPUTE_CAPABILITIES", "8.0,9.0").setting("CUDA_PTX_ARCHITECTURES", "9.0")
    }

    /// Checks that these samples build, and that neither the shim nor any command warns of them.
    #[track_caller]
    pub fn builds_without_a_warning(&self, samples: &[&str]) {
        let sources: String = samples.iter().map(|name| format!("{name}.cu ")).collect();
        let files: String = samples.iter().map(|name| format!("{name}.o ")).collect();
        self.under_run(&format!("nvcc -c -arch=sm_75 {sources}")).quietly();
        assert_eq!(self.verify(&format!("--strict --strict-kernels {files}")).quietly().stdout.lines().count(), 1);
        for gpu in ["8.0", "9.0", "12.0"] {
            self.tool(&format!("inspect --gpu {gpu} {files}")).quietly().never_says("empty").never_says("FAILS");
            self.tool(&format!("audit --strict --gpu {gpu} {files}")).quietly().never_says("Why");
        }
    }

    /// Returns the virtual architecture that each unit of a file runs as on a GPU.
    pub fn sources_of(&self, file: &str, gpu: &str) -> String {
        let json = self.tool(&format!("inspect --json --gpu {gpu} {file}")).ok().json();
        let units = json["files"][0]["units"].as_array().unwrap().iter();
        units.filter_map(|unit| unit["on_gpu"]["arch"].as_str()).collect::<Vec<_>>().join(" ")
    }

    /// Returns the images that cuobjdump finds in a file.
    pub fn images(&self, file: &str) -> String {
        images(&self.toolkit, &self.path(file))
    }
}
