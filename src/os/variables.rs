//! The program's own variables.

pub const CONFIG: &str = "NVCC_SHIM_CONFIG";
pub const LOG: &str = "NVCC_SHIM_LOG";
/// The variable of the `threads` setting. It is the only setting that an installed shim takes from the environment.
pub const THREADS: &str = "NVCC_SHIM_THREADS";
/// Set by `run` to its targets. If a build tree still uses a shim with other targets, that shim warns.
pub const RUN_TARGETS: &str = "NVCC_SHIM_RUN_TARGETS";
/// The journals of the runs under which this process stands, separated by colons.
pub const RUN_JOURNALS: &str = "NVCC_SHIM_RUN_JOURNALS";
/// The value that `run` or `env` gave `TORCH_CUDA_ARCH_LIST`, then `|`, then the value that it had before.
pub const TORCH_LISTS: &str = "NVCC_SHIM_TORCH_LISTS";
/// The wrappers that a call has been through. One that calls `nvcc` again gets the next compiler, not a loop.
pub const VISITED: &str = "NVCC_SHIM_VISITED";
/// The path of the program that this one has caught and now runs, and which must not be caught again.
pub const LET_THROUGH: &str = "NVCC_SHIM_LET_THROUGH";
/// Set for a program that this one asks about the real machine. A stand-in passes the question on.
pub const REAL_GPUS: &str = "NVCC_SHIM_REAL_GPUS";
/// A mark for each call of the shim that this process works for, separated by colons.
pub const CALLS: &str = "NVCC_SHIM_CALLS";
/// The sccache that a build has put in front of this call. The shim runs it as its launcher.
pub const CACHE_IN_FRONT: &str = "NVCC_SHIM_CACHE_IN_FRONT";
/// Set by `run` under `threads=auto`. It names the build, whose compiles tell each other how much memory they need.
pub const BUILD: &str = "NVCC_SHIM_BUILD";
/// Set by a `run` that has put its shim first on `PATH` for the build's own toolkit, which nobody chose.
pub const FOLLOWS_PATH: &str = "NVCC_SHIM_FOLLOWS_PATH";

/// The variables with the prefix `NVCC_SHIM_` that hold no setting.
pub const ALL: &[&str] = &[
    CONFIG,
    LOG,
    RUN_TARGETS,
    RUN_JOURNALS,
    TORCH_LISTS,
    VISITED,
    LET_THROUGH,
    REAL_GPUS,
    CALLS,
    CACHE_IN_FRONT,
    BUILD,
    FOLLOWS_PATH,
];
