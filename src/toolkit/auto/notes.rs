//! What took time to find out, kept so that a second run costs next to nothing.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_128;

use super::error::AutoError;
use crate::os::Environment;
use crate::toolkit::directory::{NOTES, data_directory};

pub struct Note(PathBuf);

impl Note {
    /// `key` is all that the answer depends on.
    pub fn about(key: &impl std::fmt::Debug, environment: &Environment) -> Result<Self, AutoError> {
        Ok(Self(directory(environment)?.join(format!("{:032x}", xxh3_128(format!("{key:?}").as_bytes())))))
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&fs::read(&self.0).ok()?).ok()
    }

    /// A note that cannot be written is found out again.
    pub fn write(&self, answer: &impl Serialize) {
        let _ = serde_json::to_vec(answer).map(|bytes| write_whole(&self.0, &bytes));
    }
}

pub fn directory(environment: &Environment) -> Result<PathBuf, AutoError> {
    Ok(data_directory(environment).ok_or(AutoError::NoDataDirectory)?.join(NOTES))
}

/// Writes a file so that a run beside this one sees all of it or nothing.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let directory = path.with_file_name("");
    DirBuilder::new().recursive(true).mode(0o755).create(&directory)?;
    let readable = std::os::unix::fs::PermissionsExt::from_mode(0o644);
    let mut file = tempfile::Builder::new().permissions(readable).tempfile_in(directory)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
