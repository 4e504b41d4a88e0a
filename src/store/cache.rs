//! What took time to find out, kept so that a second run costs next to nothing.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Area, CacheKey, Content, DataDirectory, StoreError, publish};

pub struct CacheEntry<'a> {
    data: &'a DataDirectory,
    path: PathBuf,
}

impl<'a> CacheEntry<'a> {
    pub fn new(data: &'a DataDirectory, key: CacheKey) -> Self {
        Self { data, path: data.entry(Area::Cache, key) }
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&fs::read(&self.path).ok()?).ok()
    }

    /// An answer that cannot be written is found out again.
    pub fn write(&self, answer: &impl Serialize) {
        if let (Ok(directory), Ok(bytes)) = (self.data.make(Area::Cache), serde_json::to_vec(answer)) {
            let _ = publish(&self.path, Content::Data(&bytes), &directory, 0o755);
        }
    }
}

impl DataDirectory {
    /// Keeps a file for compilers to read, at `place` among the cached answers. Returns its path.
    pub fn keep_file(&self, place: &Path, bytes: &[u8]) -> Result<PathBuf, StoreError> {
        let path = self.make(Area::Cache)?.join(place);
        if !fs::read(&path).is_ok_and(|old| old == bytes) {
            let directory = path.with_file_name("");
            let made = DirBuilder::new().recursive(true).mode(0o755).create(&directory);
            made.and_then(|()| publish(&path, Content::Data(bytes), &directory, 0o755))
                .map_err(|cause| StoreError::cannot("write", &path)(cause).in_data_directory())?;
        }
        Ok(path)
    }
}
