//! Finding the real nvcc, and never a shim or a cache that would lead back to one.

use std::env::split_paths;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{Nvcc, is_shim, python};
use crate::os::{Environment, path_bytes};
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
    let mut shims = Vec::new();
    for candidate in usual_places(environment) {
        match examine(&candidate, environment) {
            Ok(nvcc) => return Ok(nvcc),
            Err(Unusable::Missing) => {}
            Err(why) => {
                tracing::debug!("skipped {}, which {why}", candidate.display());
                if why == Unusable::Shim {
                    shims.push(candidate);
                }
            }
        }
    }
    // An activated shim directory hides the toolkit, so the link in that directory may be the only way to it.
    shims
        .iter()
        .filter_map(|shim| shim_directory::of_shim(shim))
        .find_map(|root| examine(&root.join(shim_directory::REAL_NVCC), environment).ok())
        .or_else(|| in_python_packages(&python::package_directories(None, environment), environment))
        .ok_or(FindError::Nowhere)
}

/// Returns the nvcc of NVIDIA's wheels.
pub fn in_python_packages(packages: &[PathBuf], environment: &Environment) -> Option<Nvcc> {
    python::nvidia_directories(packages).iter().find_map(|root| examine(&root.join("bin/nvcc"), environment).ok())
}

/// Returns every real nvcc in the usual places, and those that NVIDIA's installers put beside the default one.
pub fn installed(environment: &Environment) -> Vec<Nvcc> {
    let mut versioned = ["/usr/local", "/opt"].map(|parent| crate::os::list_directory(parent.as_ref())).concat();
    versioned.retain(|root| root.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"cuda")));
    let candidates = usual_places(environment).chain(versioned.into_iter().rev().map(|root| root.join("bin/nvcc")));
    candidates.filter_map(|candidate| examine(&candidate, environment).ok()).collect()
}

fn usual_places(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    let on_path = environment.get("PATH").into_iter().flat_map(split_paths).map(|directory| directory.join("nvcc"));
    let named_roots = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(|name| environment.get(name));
    let roots = named_roots.chain(["/usr/local/cuda", "/opt/cuda"].map(OsStr::new));
    on_path.chain(roots.map(|root| Path::new(root).join("bin/nvcc")))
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
    let is_wrapper = !has_profile(&path);
    if is_wrapper && is_cache(&path) {
        return Err(Unusable::Cache);
    }
    let nvcc = Nvcc::new(path, is_wrapper);
    if nvcc.was_visited(environment) { Err(Unusable::Visited) } else { Ok(nvcc) }
}

/// Returns true if `nvcc.profile` lies beside a program, as it does beside a toolkit's own nvcc.
pub fn has_profile(program: &Path) -> bool {
    program.with_file_name("nvcc.profile").exists()
}

/// Returns true if the file is a toolkit's own nvcc, and neither a shim nor a wrapper.
pub fn is_toolkits_nvcc(program: &Path) -> bool {
    program.ends_with("nvcc") && !is_shim(program) && has_profile(program)
}

/// Returns true for a compiler cache. A copy or a hard link under another name is recognised by its contents.
pub fn is_cache(path: &Path) -> bool {
    CACHES.iter().any(|name| path.ends_with(name))
        || path.metadata().is_ok_and(|file| file.len() >= SMALLEST_CACHE)
            && fs::read(path).is_ok_and(|program| memchr::memmem::find(&program, b"CCACHE_").is_some())
}
