//! An installed directory, as others find and read it.

use std::fs;
use std::path::{Path, PathBuf};

use super::error::failed;
use super::{InstallError, Seal};
use crate::os::{self, Environment, Word, path_bytes};
use crate::toolkit::directory::{self, SHIM};
use crate::toolkit::{is_shim, preload};

/// nvcc hands paths to a shell half quoted, and Make reads them back from the dependency file.
const UNSAFE_IN_HEADER_PATH: &[u8] = b"`\"'\\[]$#%;|\n\r\t";

/// A directory with a sealed shim in it.
pub struct Installed {
    pub directory: PathBuf,
    pub seal: Seal,
}

impl Installed {
    pub fn open(directory: &Path) -> Result<Self, InstallError> {
        let directory: PathBuf =
            std::path::absolute(directory).map_err(failed("find", directory))?.components().collect();
        let path = directory.join(SHIM);
        if !is_shim(&path) {
            return Err(InstallError::NotInstalled(directory));
        }
        match Seal::in_program(&fs::read(&path).map_err(failed("read", &path))?) {
            Ok(Some(seal)) => Ok(Self { directory, seal }),
            Ok(None) => Err(InstallError::NotInstalled(directory)),
            Err(cause) => Err(InstallError::Seal { path, cause }),
        }
    }

    /// The directory whose shim `program` is, if it is an installed one.
    pub fn behind(program: &Path) -> Result<Option<Self>, InstallError> {
        let Some(directory) = directory::of_shim(program).filter(|_| is_shim(program)) else { return Ok(None) };
        match Self::open(&directory) {
            Err(InstallError::NotInstalled(_)) => Ok(None),
            other => other.map(Some),
        }
    }

    /// The one that a call of `nvcc` reaches here.
    pub fn active(environment: &Environment) -> Result<Option<Self>, InstallError> {
        let on_path = which::which_in("nvcc", environment.get("PATH"), ".").ok().filter(|nvcc| is_shim(nvcc));
        let shim = on_path.or_else(|| Some(preload::active(environment)?.join(SHIM)));
        shim.map_or(Ok(None), |shim| Self::behind(&shim))
    }

    pub fn shim(&self) -> PathBuf {
        self.directory.join(SHIM)
    }
}

/// The option that includes a header of an installed directory, if it is there and nvcc can take its path.
pub fn include_option(header: &Path) -> Option<Word> {
    let path = path_bytes(header);
    let quote: &[u8] = if path.contains(&b',') { b"\"" } else { b"" };
    (!path.iter().any(|byte| UNSAFE_IN_HEADER_PATH.contains(byte)) && header.exists())
        .then(|| os::word([b"--pre-include=", quote, path, quote].concat()))
}
