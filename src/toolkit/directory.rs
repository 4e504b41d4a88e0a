//! The layout of an installed directory.

use std::path::{Path, PathBuf};

use crate::os::Environment;

pub const SHIM: &str = "bin/nvcc";
pub const PRIVATE: &str = "share/nvcc-shim";
/// Changes with the settings, so that a build which lists it as a dependency compiles again.
pub const HEADER: &str = "share/nvcc-shim/policy.h";
/// The link to the compiler behind the shim.
pub const REAL_NVCC: &str = "share/nvcc-shim/real-nvcc";
/// The library that catches an nvcc which is called by its own path.
pub const LIBRARY: &str = "share/nvcc-shim/intercept.so";
/// The link by which that library runs the shim. Under the name `nvcc`, a dynamic shim would be caught in turn.
pub const CATCHER: &str = "share/nvcc-shim/catch";
/// What a configure probe includes, so that it finds the policy's GPUs.
pub const PROBE_HEADER: &str = "share/nvcc-shim/probe.h";
/// Further names of the shim, under which it answers for those GPUs.
pub const STAND_INS: &str = "share/nvcc-shim/gpus";
/// Where `run` keeps its installed directories, under the user's data directory.
pub const RUN_DIRECTORIES: &str = "nvcc-shim/shims";
/// One for each toolkit that is not in NVIDIA's layout.
pub const MIRRORS: &str = "nvcc-shim/mirrors";
/// What `--nvcc=auto` has fetched, and what it has found out.
pub const FETCHED: &str = "nvcc-shim/fetched";
pub const NOTES: &str = "nvcc-shim/notes";
pub const RUN_JOURNALS: &str = "nvcc-shim/runs";
/// A mark for each source that ccache must compile again.
pub const UNCACHED_SOURCES: &str = "nvcc-shim/uncached";

pub fn data_directory(environment: &Environment) -> Option<PathBuf> {
    let absolute = |name| environment.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
    absolute("XDG_DATA_HOME").or_else(|| Some(absolute("HOME")?.join(".local/share")))
}

/// The directory of which `shim`, behind any links, is the `bin/nvcc`.
pub fn of_shim(shim: &Path) -> Option<PathBuf> {
    Some(shim.canonicalize().ok()?.parent()?.parent()?.into())
}
