//! The program's own variables.

pub const CONFIG: &str = "NVCC_SHIM_CONFIG";
pub const LOG: &str = "NVCC_SHIM_LOG";
/// A setting's variable, but the one that an installed shim obeys too.
pub const THREADS: &str = "NVCC_SHIM_THREADS";
/// Set by `run`, so that an older shim which a build tree remembers can tell that the policy has moved on.
pub const RUN_TARGETS: &str = "NVCC_SHIM_RUN_TARGETS";
/// The journals of the runs under which this process stands, separated by colons.
pub const RUN_JOURNALS: &str = "NVCC_SHIM_RUN_JOURNALS";
/// What activation put in `TORCH_CUDA_ARCH_LIST`, `|`, and what the user had there.
pub const TORCH_LISTS: &str = "NVCC_SHIM_TORCH_LISTS";
/// The wrappers that a call has been through. One that calls `nvcc` again gets the next compiler, not a loop.
pub const VISITED: &str = "NVCC_SHIM_VISITED";
/// Set for a program that this one has caught and now runs, or asks about the real machine. It lacks the prefix, under
/// which earlier releases refuse what they do not know.
pub const LET_THROUGH: &str = "_NVCC_SHIM_LET_THROUGH";
/// Set by `run` under `threads=auto`. It names the build, whose compiles tell each other how much memory they need.
pub const BUILD: &str = "_NVCC_SHIM_BUILD";
/// Set by a `run` that has put its shim first on `PATH` for the build's own toolkit, which nobody chose.
pub const FOLLOWS_PATH: &str = "_NVCC_SHIM_FOLLOWS_PATH";

/// Those that hold no setting.
pub const ALL: &[&str] = &[CONFIG, LOG, RUN_TARGETS, RUN_JOURNALS, TORCH_LISTS, VISITED];
