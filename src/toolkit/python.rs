//! The packages of the active Python environment, found without starting Python.

use std::env::split_paths;
use std::path::{Path, PathBuf};

use crate::os::{Environment, list_directory};

/// Returns the directories that packages are imported from, in order. `program` is the build's command, which may be
/// the `pip` of an environment that is not activated.
pub fn package_directories(program: Option<&Path>, environment: &Environment) -> Vec<PathBuf> {
    let mut directories: Vec<_> = environment.get("PYTHONPATH").into_iter().flat_map(split_paths).collect();
    let prefix = program.and_then(prefix_of_command).or_else(|| active_prefix(environment));
    // A virtual environment sees no other packages.
    let is_isolated = prefix.as_ref().is_some_and(|prefix| prefix.join("pyvenv.cfg").exists());
    if let Some(prefix) = prefix {
        directories.extend(under(&prefix));
        // Debian's Python takes packages from /usr/local.
        directories.extend(under(&prefix.join("local")));
    }
    if !is_isolated && let Some(home) = environment.get("HOME") {
        directories.extend(under(&Path::new(home).join(".local")));
    }
    directories
}

/// Returns the directories of NVIDIA's wheels, each with `include` and `lib`: `nvidia/cu13`, or one for each library.
pub fn nvidia_directories(packages: &[PathBuf]) -> Vec<PathBuf> {
    packages
        .iter()
        .flat_map(|directory| list_directory(&directory.join("nvidia")))
        .filter(|path| path.is_dir())
        .collect()
}

/// Returns the environment of a `python` or `pip`. Other programs do not count: `/usr/bin/make` has a Python beside it too.
fn prefix_of_command(program: &Path) -> Option<PathBuf> {
    let prefix = program.parent()?.parent()?;
    let name = program.file_name()?.as_encoded_bytes();
    let is_python = name.starts_with(b"python") || name.starts_with(b"pip");
    if is_python && program.with_file_name("python3").exists() { Some(prefix.into()) } else { None }
}

/// Returns the prefix of the active virtual environment, or else of the first Python on `PATH`.
fn active_prefix(environment: &Environment) -> Option<PathBuf> {
    if let Some(prefix) = environment.get("VIRTUAL_ENV") {
        return Some(prefix.into());
    }
    let mut directories = split_paths(environment.get("PATH")?);
    let bin = directories.find(|directory| directory.join("python3").exists() || directory.join("python").exists())?;
    Some(bin.parent()?.into())
}

/// Returns the directories of Python packages under an installation prefix.
fn under(prefix: &Path) -> Vec<PathBuf> {
    let mut pythons: Vec<_> = ["lib", "lib64"].into_iter().flat_map(|lib| list_directory(&prefix.join(lib))).collect();
    pythons.retain(|path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python3")));
    let directories =
        pythons.iter().flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)));
    directories.filter(|directory| directory.is_dir()).collect()
}
