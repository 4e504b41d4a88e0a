//! Finding and reading an installed directory.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::{Seal, SealError};
use crate::os::{Environment, preload};
use crate::store::shim_directory::{self, SHIM};
use crate::toolkit::is_shim;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("cannot read '{}': {cause}; check the path and its permissions", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("'{}' holds no installed shim; make one with nvcc-shim install", .0.display())]
    NotInstalled(PathBuf),
    #[error("'{}': {cause}", path.display())]
    Seal { path: PathBuf, cause: SealError },
}

/// A directory with a sealed shim in it.
pub struct Installed {
    pub directory: PathBuf,
    pub seal: Seal,
}

impl Installed {
    /// Opens a directory that `install` made, and reads the settings that are sealed in its shim.
    pub fn open(directory: &Path) -> Result<Self, OpenError> {
        let directory: PathBuf = std::path::absolute(directory).map_err(unreadable(directory))?.components().collect();
        let path = directory.join(SHIM);
        if !is_shim(&path) {
            return Err(OpenError::NotInstalled(directory));
        }
        match Seal::in_program(&fs::read(&path).map_err(unreadable(&path))?) {
            Ok(Some(seal)) => Ok(Self { directory, seal }),
            Ok(None) => Err(OpenError::NotInstalled(directory)),
            Err(cause) => Err(OpenError::Seal { path, cause }),
        }
    }

    /// Returns the directory that `program` is the shim of, or `None` if it is not an installed shim.
    pub fn behind(program: &Path) -> Result<Option<Self>, OpenError> {
        if !is_shim(program) {
            return Ok(None);
        }
        let Some(directory) = shim_directory::of_shim(program) else { return Ok(None) };
        match Self::open(&directory) {
            Err(OpenError::NotInstalled(_)) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Returns the installed directory that a call of `nvcc` would reach in this environment.
    pub fn active(environment: &Environment) -> Result<Option<Self>, OpenError> {
        let on_path = which::which_in("nvcc", environment.get("PATH"), ".").ok().filter(|nvcc| is_shim(nvcc));
        let shim = on_path.or_else(|| Some(preload::active(environment)?.join(SHIM)));
        shim.map_or(Ok(None), |shim| Self::behind(&shim))
    }

    pub fn shim(&self) -> PathBuf {
        self.directory.join(SHIM)
    }
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> OpenError {
    |cause| OpenError::Unreadable { path: path.into(), cause }
}
