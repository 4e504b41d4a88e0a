//! Where the Python that a build would use imports its packages from.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use crate::os::supervise::Command;
use crate::os::{Environment, as_path, list_directory, os_word};

/// It imports nothing, so no file in the working directory can be run. A start-up hook may have printed something before.
const QUESTION: &std::ffi::CStr = c"import sys; sys.stdout.flush(); sys.stdout.buffer.write(\
    '\\0'.join([''] + sys.path + ['']).encode(sys.getfilesystemencoding(), 'surrogateescape'))";
const LONGEST_FIRST_LINE: u64 = 4096;

/// The directories that packages are imported from, in order. There are none if there is no Python.
#[derive(Default)]
pub struct PythonPath(pub Vec<PathBuf>);

impl PythonPath {
    /// Asks the interpreter. `program` is the build's command, which may be the `pip` of an environment that is not
    /// activated.
    pub fn of(program: Option<&Path>, environment: &Environment) -> Self {
        let Some(python) = Self::interpreter(program, environment) else { return Self::default() };
        let answer = Command::new(vec![os_word(python), c"-c", QUESTION], environment.clone()).output();
        let printed = answer.map(|answer| answer.stdout).unwrap_or_default();
        let paths = printed.split(|&byte| byte == 0).skip(1).map(as_path);
        Self(paths.filter(|path| path.is_absolute()).map(Into::into).collect())
    }

    pub fn interpreter(program: Option<&Path>, environment: &Environment) -> Option<PathBuf> {
        program.and_then(interpreter_of).or_else(|| active_interpreter(environment))
    }

    /// Returns the directories of NVIDIA's wheels, each with `include` and `lib`: `nvidia/cu13`, or one for each library.
    pub fn nvidia_directories(&self) -> Vec<PathBuf> {
        let directories = self.0.iter().flat_map(|packages| list_directory(&packages.join("nvidia")));
        directories.filter(|path| path.is_dir()).collect()
    }
}

/// Returns the interpreter behind a `python` or a `pip`. Other programs do not count: `/usr/bin/make` has a Python
/// beside it too.
fn interpreter_of(program: &Path) -> Option<PathBuf> {
    if is_named("python", program) {
        return Some(program.into());
    }
    if !is_named("pip", program) {
        return None;
    }
    let mut first_line = Vec::new();
    BufReader::new(File::open(program).ok()?.take(LONGEST_FIRST_LINE)).read_until(b'\n', &mut first_line).ok()?;
    let named = first_line.strip_prefix(b"#!").map(|rest| as_path(rest.trim_ascii()).to_owned());
    // pyenv's pip, and one with a long path, are shell scripts.
    let candidates = named.into_iter().chain([program.with_file_name("python3")]);
    candidates.into_iter().find(|python| is_named("python", python) && python.exists())
}

/// Returns true for `name` with or without a version, as in `python3.13t`.
fn is_named(name: &str, program: &Path) -> bool {
    let file = program.file_name().unwrap_or_default().as_encoded_bytes();
    file.strip_prefix(name.as_bytes()).is_some_and(|version| version.iter().all(|byte| b"0123456789.t".contains(byte)))
}

/// Returns the interpreter of the active virtual environment, or else the first on `PATH`.
fn active_interpreter(environment: &Environment) -> Option<PathBuf> {
    let activated = environment.get("VIRTUAL_ENV").map(|prefix| Path::new(prefix).join("bin"));
    let on_path = environment.get("PATH").into_iter().flat_map(std::env::split_paths);
    let mut programs = activated.into_iter().chain(on_path).flat_map(|bin| [bin.join("python3"), bin.join("python")]);
    programs.find(|program| program.is_file())
}
