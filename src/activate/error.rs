use std::io;
use std::path::{Path, PathBuf};

use super::library::NoInterception;
use crate::settings::{Misfit, OpenError, SealError};
use crate::toolkit::AskError;

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("cannot {action} '{}': {cause}; check the path, its permissions and the free space", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("'{}' is not a shim, so it stays; install into a directory of its own", .0.display())]
    ForeignNvcc(PathBuf),
    #[error("'{}' has a colon in it, so it cannot stand on PATH; choose another directory", .0.display())]
    Colon(PathBuf),
    #[error("'{}': {cause}", path.display())]
    Seal { path: PathBuf, cause: SealError },
    #[error("{setting}: '{}' is not a program on PATH; install it, or give its path", name.display())]
    NoProgram { setting: &'static str, name: PathBuf },
    #[error(
        "neither XDG_DATA_HOME nor HOME is an absolute path, so run has no place for its shim; set one, or use nvcc-shim install"
    )]
    NoDataDirectory,
    #[error("others can write to '{}', so they could replace the compiler; run chmod go-w on it, or set XDG_DATA_HOME to a directory of your own", .0.display())]
    Shared(PathBuf),
    #[error("'{}' belongs to another user (uid {owner}), who could replace the compiler; set XDG_DATA_HOME to a directory of your own, or remove that one", path.display())]
    OthersOwn { path: PathBuf, owner: u32 },
    #[error("{0}. XDG_DATA_HOME gives run another place")]
    InStore(Box<InstallError>),
    #[error("cannot intercept: {0}; choose another directory, or name an nvcc and set intercept to off")]
    NoInterception(#[from] NoInterception),
    #[error("nvcc = \"any\" works by interception alone, which is off; name an nvcc, or set intercept to on")]
    AnyWithoutInterception,
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Ask(#[from] AskError),
    #[error(transparent)]
    Misfit(#[from] Misfit),
}

pub(super) fn failed<'a>(action: &'static str, path: &'a Path) -> impl Fn(io::Error) -> InstallError + 'a {
    move |cause| InstallError::Io { action, path: path.into(), cause }
}
