use std::path::PathBuf;

use crate::install::{InstallError, SealError, ToolkitChanged};
use crate::os::ExecError;
use crate::plan::Stop;
use crate::policy::{Misfit, SettingError};
use crate::toolkit::{AskError, FindError, NoGpu};

#[derive(Debug, thiserror::Error)]
pub enum ShimError {
    #[error("{}: {cause}", shim.display())]
    Seal { shim: PathBuf, cause: SealError },
    #[error("{}: {cause}", shim.display())]
    Changed { shim: PathBuf, cause: ToolkitChanged },
    #[error(transparent)]
    Install(#[from] InstallError),
    #[error("launcher: '{}' is not a program on PATH; install it, or give its path", .0.display())]
    NoLauncher(PathBuf),
    #[error("cannot start nvcc and wait for it: {0}; raise the limit on processes, files or memory")]
    Supervise(#[from] std::io::Error),
    #[error("'{0}' is a pipe, and nvcc reads a source once for each target; save it to a file first")]
    Pipe(String),
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    Find(#[from] FindError),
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
