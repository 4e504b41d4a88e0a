//! Finding and reading an installed directory.

use std::fs;
use std::path::{Path, PathBuf};

use super::error::failed;
use super::{InstallError, Seal};
use crate::os::{self, Environment, Word, path_bytes, preload};
use crate::toolkit::directory::{self, SHIM};
use crate::toolkit::is_shim;

/// A header's path must not hold these. nvcc quotes it only partly for a shell, and make reads it from the dependency file.
const UNSAFE_IN_HEADER_PATH: &[u8] = b"`\"'\\[]$#%;|\n\r\t";

/// A directory with a sealed shim in it.
pub struct Installed {
    pub directory: PathBuf,
    pub seal: Seal,
}

impl Installed {
    /// Opens a directory that `install` made, and reads the settings that are sealed in its shim.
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

    /// Returns the directory that `program` is the shim of, or `None` if it is not an installed shim.
    pub fn behind(program: &Path) -> Result<Option<Self>, InstallError> {
        if !is_shim(program) {
            return Ok(None);
        }
        let Some(directory) = directory::of_shim(program) else { return Ok(None) };
        match Self::open(&directory) {
            Err(InstallError::NotInstalled(_)) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Returns the installed directory that a call of `nvcc` would reach in this environment.
    pub fn active(environment: &Environment) -> Result<Option<Self>, InstallError> {
        let on_path = which::which_in("nvcc", environment.get("PATH"), ".").ok().filter(|nvcc| is_shim(nvcc));
        let shim = on_path.or_else(|| Some(preload::active(environment)?.join(SHIM)));
        shim.map_or(Ok(None), |shim| Self::behind(&shim))
    }

    pub fn shim(&self) -> PathBuf {
        self.directory.join(SHIM)
    }
}

/// Returns the option that includes a header, or `None` if the header is missing or nvcc cannot take its path.
pub fn include_option(header: &Path) -> Option<Word> {
    let path = path_bytes(header);
    if path.iter().any(|byte| UNSAFE_IN_HEADER_PATH.contains(byte)) || !header.exists() {
        return None;
    }
    let quote: &[u8] = if path.contains(&b',') { b"\"" } else { b"" };
    Some(os::word([b"--pre-include=", quote, path, quote].concat()))
}
