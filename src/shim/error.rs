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
    #[error("cannot wait for nvcc, as on-conflict=try must: {0}; choose another mode")]
    Supervise(#[from] std::io::Error),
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
