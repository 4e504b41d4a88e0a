use std::path::PathBuf;

use super::library::NoInterception;
use crate::settings::{Misfit, OpenError, SealError};
use crate::store::StoreError;
use crate::toolkit::AskError;

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("'{}' is not a shim, so it stays; install into a directory of its own", .0.display())]
    ForeignNvcc(PathBuf),
    #[error("'{}' has a colon in it, so it cannot stand on PATH; choose another directory", .0.display())]
    Colon(PathBuf),
    #[error("'{}': {cause}", path.display())]
    Seal { path: PathBuf, cause: SealError },
    #[error("{setting}: '{}' is not a program on PATH; install it, or give its path", name.display())]
    NoProgram { setting: &'static str, name: PathBuf },
    #[error("cannot intercept: {0}; choose another directory, or name an nvcc and set intercept to off")]
    NoInterception(#[from] NoInterception),
    #[error("nvcc = \"any\" works by interception alone, which is off; name an nvcc, or set intercept to on")]
    AnyWithoutInterception,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Ask(#[from] AskError),
    #[error(transparent)]
    Misfit(#[from] Misfit),
}
