use std::path::PathBuf;

use crate::os::ExecError;
use crate::plan::Stop;
use crate::settings::{InForceError, Misfit, SettingError};
use crate::toolkit::{AskError, NoGpu};

#[derive(Debug, thiserror::Error)]
pub enum ShimError {
    #[error(transparent)]
    InForce(#[from] InForceError),
    #[error("launcher: '{}' is not a program on PATH; install it, or give its path", .0.display())]
    NoLauncher(PathBuf),
    #[error("cannot start nvcc and wait for it: {0}; raise the limit on processes, files or memory")]
    Supervise(#[from] std::io::Error),
    #[error("'{0}' is a pipe, and nvcc reads a source once for each target; save it to a file first")]
    Pipe(String),
    #[error("the output '{}' is a pipe, and an options file names it; put -o on the command line", .0.display())]
    PipeInOptionsFile(PathBuf),
    #[error(
        "{0} gets SASS for two GPUs from one virtual architecture, which sccache cannot compile; \
         take sccache out of the build, and use --launcher=sccache"
    )]
    SccacheInFront(String),
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    Ask(#[from] AskError),
    #[error(transparent)]
    NoGpu(#[from] NoGpu),
    #[error(transparent)]
    Misfit(#[from] Misfit),
    #[error(transparent)]
    Read(#[from] crate::nvcc::ReadError),
    #[error(transparent)]
    Plan(#[from] Stop),
    #[error(transparent)]
    Exec(#[from] ExecError),
}
