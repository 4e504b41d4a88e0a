//! Finding the real nvcc, and never a shim or a cache that would lead back to one.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{Nvcc, Place, PlaceKind, PythonPath, is_named_nvcc, is_shim};
use crate::os::{Environment, list_directory, path_bytes};
use crate::store::shim_directory;

/// The value of the `nvcc` setting that means whichever compiler the build calls.
pub const ANY: &str = "any";
/// The value of the `nvcc` setting that means the first compiler that fits, fetched if need be.
pub const AUTO: &str = "auto";
pub const CCACHE_EXTRA_FILES: &str = "CCACHE_EXTRAFILES";
const CACHES: [&str; 5] = ["ccache", "sccache", "buildcache", "distcc", "icecc"];
/// Every ccache and sccache is larger than this, so a smaller program need not be read.
const SMALLEST_CACHE: u64 = 1_000_000;

#[derive(Debug, thiserror::Error)]
pub enum FindError {
    #[error(
        "no real nvcc on PATH, under CUDA_HOME, CUDA_PATH, /usr/local/cuda or /opt/cuda, or in the Python environment; \
         load a CUDA toolkit, name its nvcc with NVCC_SHIM_NVCC or --nvcc, or let run --nvcc=auto fetch one"
    )]
    Nowhere,
    #[error("{origin}: '{}' {why}; name the real compiler, such as /usr/local/cuda/bin/nvcc", path.display())]
    Unusable { origin: String, path: PathBuf, why: Unusable },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    #[error("does not exist")]
    Missing,
    #[error("is not an executable file")]
    NotExecutable,
    #[error("is a shim")]
    Shim,
    #[error("is a compiler cache, which belongs in the launcher setting")]
    Cache,
    #[error("is a wrapper that leads back to the shim")]
    Visited,
}

/// Returns the compiler that `setting` names, or else the first real one in the usual places. `origin` says, for an
/// error, where the setting came from.
pub fn find(
    setting: Option<&OsStr>,
    origin: impl FnOnce() -> String,
    environment: &Environment,
) -> Result<Nvcc, FindError> {
    if let Some(name) = setting.map(Path::new).filter(|&name| name != "nvcc" && name != ANY && name != AUTO) {
        let on_path = if path_bytes(name).contains(&b'/') { None } else { which::which(name).ok() };
        match examine(on_path.as_deref().unwrap_or(name), environment) {
            Ok(nvcc) => return Ok(nvcc),
            // The named wrapper has called the shim in turn, so it must get the next nvcc.
            Err(Unusable::Visited) => {}
            Err(why) => return Err(FindError::Unusable { origin: origin(), path: name.into(), why }),
        }
    }
    for candidate in usual_places(environment) {
        match examine(&candidate, environment) {
            Ok(nvcc) => return Ok(nvcc),
            Err(Unusable::Missing) => {}
            Err(why) => tracing::debug!("skipped {}, which {why}", candidate.display()),
        }
    }
    let nvcc =
        behind_a_shim(environment).or_else(|| in_python_packages(&PythonPath::of(None, environment), environment));
    nvcc.ok_or(FindError::Nowhere)
}

/// An activated shim directory hides the toolkit, so the link in that directory may be the only way to it.
pub fn behind_a_shim(environment: &Environment) -> Option<Nvcc> {
    let shims = usual_places(environment).filter(|candidate| candidate.is_file() && is_shim(candidate));
    let mut directories = shims.filter_map(|shim| shim_directory::of_shim(&shim));
    directories.find_map(|root| examine(&root.join(shim_directory::REAL_NVCC), environment).ok())
}

/// Returns the nvcc of NVIDIA's wheels.
pub fn in_python_packages(python: &PythonPath, environment: &Environment) -> Option<Nvcc> {
    python.nvidia_directories().iter().find_map(|root| examine(&root.join("bin/nvcc"), environment).ok())
}

/// Returns every real nvcc in the usual places, and those that NVIDIA's installers put beside the default one.
pub fn installed(environment: &Environment) -> Vec<Nvcc> {
    let candidates = usual_places(environment).chain(versioned_toolkits());
    candidates.filter_map(|candidate| examine(&candidate, environment).ok()).collect()
}

/// Returns the nvcc of each directory such as `/usr/local/cuda-12.9`, the last by name first.
pub fn versioned_toolkits() -> Vec<PathBuf> {
    let mut programs = Vec::new();
    for place in Place::ALL.iter().filter(|place| place.kind == PlaceKind::FixedRoot) {
        let siblings = list_directory(&Path::new(place.name).with_file_name("")).into_iter().rev();
        let roots = siblings.filter(|root| path_bytes(root).starts_with(place.name.as_bytes()));
        programs.extend(roots.map(|root| root.join("bin/nvcc")).filter(|program| program.is_file()));
    }
    programs
}

fn usual_places(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    Place::ALL.iter().filter(|place| place.is_searched).flat_map(|place| place.candidates(environment))
}

/// Looks for a way in which a build could find another compiler than `nvcc`. Returns that place and that compiler.
pub fn leading_elsewhere(nvcc: &Path, environment: &Environment) -> Option<(&'static str, PathBuf)> {
    for place in Place::ALL {
        let mut programs: Vec<_> = match place.kind {
            PlaceKind::SearchPath => first_on_path(environment).into_iter().collect(),
            _ => place.candidates(environment).iter().flat_map(fs::canonicalize).collect(),
        };
        // A wrapper in a command may well lead to the same compiler.
        programs.retain(|program| place.kind != PlaceKind::Command || is_real_nvcc(program));
        if let Some(other) = programs.into_iter().find(|program| program != nvcc && !is_shim(program)) {
            return Some((place.name, other));
        }
    }
    None
}

/// Returns the first nvcc on `PATH`. It skips a link to sccache, because the shim must go in front of that.
pub fn first_on_path(environment: &Environment) -> Option<PathBuf> {
    let programs = which::which_in_all("nvcc", environment.get("PATH"), ".").ok()?;
    programs.filter_map(|program| program.canonicalize().ok()).find(|program| !program.ends_with("sccache"))
}

/// Returns the real file of the program that a word names.
pub fn resolved(word: &Path, environment: &Environment) -> Option<PathBuf> {
    which::which_in(word, environment.get("PATH"), ".").ok()?.canonicalize().ok()
}

/// Returns the real nvcc at `candidate`, or why it cannot be used. A shim, a cache or a wrapper that led here would
/// loop.
fn examine(candidate: &Path, environment: &Environment) -> Result<Nvcc, Unusable> {
    let metadata = fs::metadata(candidate).map_err(|_| Unusable::Missing)?;
    if !metadata.is_file() || metadata.permissions().mode() & 0o111 == 0 {
        return Err(Unusable::NotExecutable);
    }
    if is_shim(candidate) {
        return Err(Unusable::Shim);
    }
    // nvcc looks for its toolkit beside argv[0] and follows no link to it.
    let path = fs::canonicalize(candidate).map_err(|_| Unusable::Missing)?;
    let is_wrapper = !has_toolkit_beside_it(&path);
    if is_wrapper && is_cache(&path) {
        return Err(Unusable::Cache);
    }
    let nvcc = Nvcc::new(path, is_wrapper);
    if nvcc.was_visited(environment) { Err(Unusable::Visited) } else { Ok(nvcc) }
}

/// Returns true if the file is a toolkit's own nvcc, and neither a shim nor a wrapper.
pub fn is_real_nvcc(program: &Path) -> bool {
    has_toolkit_beside_it(program) && !is_shim(program)
}

/// The name counts too, since in a conda environment ccache and the linker also lie beside nvcc's profile.
fn has_toolkit_beside_it(program: &Path) -> bool {
    is_named_nvcc(program) && program.with_file_name("nvcc.profile").exists()
}

/// Returns true for a compiler cache. A copy or a hard link under another name is recognised by its contents.
pub fn is_cache(path: &Path) -> bool {
    CACHES.iter().any(|name| path.ends_with(name))
        || path.metadata().is_ok_and(|file| file.len() >= SMALLEST_CACHE)
            && fs::read(path).is_ok_and(|program| memchr::memmem::find(&program, b"CCACHE_").is_some())
}
