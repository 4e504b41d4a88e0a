//! The variables in which builds look for nvcc, and where they lead.

use std::env::split_paths;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::os::{Environment, as_path, path_bytes};
use crate::toolkit::{has_profile, is_shim};

/// Each of these variables holds a command. It is nvcc, perhaps with a wrapper in front or flags behind.
pub const COMPILERS: [&str; 4] = ["CUDACXX", "CUDA_NVCC_EXECUTABLE", "NVCC", "PYTORCH_NVCC"];
pub const ROOTS: [&str; 4] = ["CUDA_HOME", "CUDA_PATH", "CUDAPATH", "CUDA_ROOT"];
/// Builds look here too, but activation sets none of them.
const OTHER_ROOTS: [&str; 3] = ["CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT_DIR", "CMAKE_PREFIX_PATH"];
const DEFAULT_ROOT: &str = "/usr/local/cuda";

/// Returns the real file of the program that a word names.
pub fn resolved(word: &Path, environment: &Environment) -> Option<PathBuf> {
    which::which_in(word, environment.get("PATH"), ".").ok()?.canonicalize().ok()
}

/// Splits a command at spaces, unless the whole of it is the path of a file.
fn words(command: &OsStr) -> Vec<&Path> {
    let whole = Path::new(command);
    if whole.exists() { vec![whole] } else { command.as_bytes().split(|&byte| byte == b' ').map(as_path).collect() }
}

/// Returns the command with its nvcc replaced by `new`, or `None` if it has no nvcc. Wrappers and flags stay.
pub fn with_nvcc(command: &OsStr, is_nvcc: impl Fn(&Path) -> bool, new: &Path) -> Option<OsString> {
    let mut words: Vec<_> = words(command).into_iter().map(|word| path_bytes(word).to_vec()).collect();
    let index = words.iter().position(|word| is_nvcc(as_path(word)))?;
    words[index] = match words.len() {
        1 => path_bytes(new).into(),
        _ => shlex::bytes::try_quote(path_bytes(new)).ok()?.into(),
    };
    Some(OsString::from_vec(words.join(&b' ')))
}

/// Looks for a way in which a build could find another compiler than `nvcc`. Returns that variable and that compiler.
pub fn leading_elsewhere(nvcc: &Path, environment: &Environment) -> Option<(&'static str, PathBuf)> {
    let mut found = Vec::new();
    for name in COMPILERS {
        let programs = environment.get(name).into_iter().flat_map(words).filter_map(|word| resolved(word, environment));
        for program in programs.filter(|program| has_profile(program) && program.ends_with("nvcc")) {
            found.push((name, program));
        }
    }
    for name in ROOTS.into_iter().chain(OTHER_ROOTS) {
        for root in environment.get(name).into_iter().flat_map(split_paths) {
            found.extend(compiler_under(&root).map(|program| (name, program)));
        }
    }
    found.extend(compiler_under(DEFAULT_ROOT.as_ref()).map(|program| (DEFAULT_ROOT, program)));
    found.extend(on_path(environment).map(|program| ("PATH", program)));
    found.into_iter().find(|(_, program)| program != nvcc && !is_shim(program))
}

fn compiler_under(root: &Path) -> Option<PathBuf> {
    root.join("bin/nvcc").canonicalize().ok()
}

/// Returns the first nvcc on `PATH`. It skips a link to sccache, because the shim must go in front of that.
pub fn on_path(environment: &Environment) -> Option<PathBuf> {
    let programs = which::which_in_all("nvcc", environment.get("PATH"), ".").ok()?;
    programs.filter_map(|program| program.canonicalize().ok()).find(|program| !program.ends_with("sccache"))
}
