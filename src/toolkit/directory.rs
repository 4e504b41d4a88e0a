//! The layout of an installed directory, and of the user's data directory.

use std::path::{Path, PathBuf};

use crate::os::Environment;

pub const SHIM: &str = "bin/nvcc";
pub const PRIVATE: &str = "share/nvcc-shim";
/// This header changes with the settings, so a build that lists it as a dependency compiles again.
pub const HEADER: &str = "share/nvcc-shim/policy.h";
/// The link to the compiler behind the shim.
pub const REAL_NVCC: &str = "share/nvcc-shim/real-nvcc";
/// The library runs the shim through this link. If it were named `nvcc`, a dynamically linked shim would be intercepted too.
pub const CATCHER: &str = "share/nvcc-shim/catch";
/// The header that a configure probe includes, so that it finds the policy's GPUs.
pub const PROBE_HEADER: &str = "share/nvcc-shim/probe.h";
/// The links to the shim that are named `nvidia-smi` and `__nvcc_device_query`.
pub const STAND_INS: &str = "share/nvcc-shim/gpus";
/// Where `run` keeps its installed directories, under the user's data directory.
pub const RUN_DIRECTORIES: &str = "nvcc-shim/shims";
/// This has a mirror for each toolkit that is not in NVIDIA's layout.
pub const MIRRORS: &str = "nvcc-shim/mirrors";
/// What `--nvcc=auto` has fetched.
pub const FETCHED: &str = "nvcc-shim/fetched";
/// The results of `--nvcc=auto`'s trial compiles and searches.
pub const NOTES: &str = "nvcc-shim/notes";
pub const RUN_JOURNALS: &str = "nvcc-shim/runs";
/// A mark for each source that ccache must compile again.
pub const UNCACHED_SOURCES: &str = "nvcc-shim/uncached";

pub fn data_directory(environment: &Environment) -> Option<PathBuf> {
    absolute_path_in("XDG_DATA_HOME", environment)
        .or_else(|| Some(absolute_path_in("HOME", environment)?.join(".local/share")))
}

fn absolute_path_in(variable: &str, environment: &Environment) -> Option<PathBuf> {
    environment.get(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// Returns the installed directory whose `bin/nvcc` is `shim`, after following links.
pub fn of_shim(shim: &Path) -> Option<PathBuf> {
    Some(shim.canonicalize().ok()?.parent()?.parent()?.into())
}
