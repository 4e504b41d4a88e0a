//! The layout of a shim directory.

use std::path::{Path, PathBuf};

pub const SHIM: &str = "bin/nvcc";
pub const PRIVATE: &str = "share/nvcc-shim";
/// This header changes with the settings, so a build that lists it as a dependency compiles again.
pub const HEADER: &str = "share/nvcc-shim/policy.h";
/// The link to the compiler behind the shim.
pub const REAL_NVCC: &str = "share/nvcc-shim/real-nvcc";
/// Links to what else the directory needs from the data directory, so that `prune` keeps that.
pub const USES: &str = "share/nvcc-shim/uses";
/// The stubs of the driver's libraries, under the names by which other libraries need them. Only a linker looks here.
pub const LINK_ONLY: &str = "share/nvcc-shim/link-only";
/// The modules that show the GPUs to a `setup.py`.
pub const PYTHON_MODULES: &str = "share/nvcc-shim/python";
/// The library runs the shim through this link. If it were named `nvcc`, a dynamically linked shim would be intercepted too.
pub const CATCHER: &str = "share/nvcc-shim/catch";
/// The header that a configure probe includes, so that it finds the policy's GPUs.
pub const PROBE_HEADER: &str = "share/nvcc-shim/probe.h";
/// The links to the shim that are named `nvidia-smi` and `__nvcc_device_query`.
pub const STAND_INS: &str = "share/nvcc-shim/gpus";

/// Returns the installed directory whose `bin/nvcc` is `shim`, after following links.
pub fn of_shim(shim: &Path) -> Option<PathBuf> {
    Some(shim.canonicalize().ok()?.parent()?.parent()?.into())
}
