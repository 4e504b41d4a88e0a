//! The marks on sources that ccache must compile again. A hit would never reach the shim.

use std::fs;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_128;

use super::{Area, Content, DataDirectory, publish};

pub struct UncachedMark<'a> {
    data: &'a DataDirectory,
    path: PathBuf,
}

impl<'a> UncachedMark<'a> {
    /// Returns false if no source has ever been marked, so that none need be read.
    pub fn any_may_be_set(data: &DataDirectory) -> bool {
        data.path(Area::Uncached).exists()
    }

    /// The mark is named after the source's contents, as ccache may also reuse an object for another checkout.
    pub fn of(source: &Path, data: &'a DataDirectory) -> Option<Self> {
        if !source.is_file() {
            return None;
        }
        let name = format!("{:032x}", xxh3_128(&fs::read(source).ok()?));
        Some(Self { data, path: data.path(Area::Uncached).join(name) })
    }

    pub fn is_set(&self) -> bool {
        self.path.exists()
    }

    pub fn set(&self) {
        if let Ok(directory) = self.data.make(Area::Uncached) {
            let _ = publish(&self.path, Content::Data(b""), &directory, 0o755);
        }
    }

    pub fn clear(&self) {
        let _ = fs::remove_file(&self.path);
    }
}
