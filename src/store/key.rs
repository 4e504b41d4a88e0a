use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

/// All that a stored entry depends on, as named values. Its hash is the entry's name.
#[derive(Clone, Default)]
pub struct CacheKey(Vec<u8>);

impl CacheKey {
    pub fn add(&mut self, name: &str, value: impl AsRef<OsStr>) {
        for part in [name.as_bytes(), value.as_ref().as_encoded_bytes()] {
            self.0.extend(part.len().to_le_bytes());
            self.0.extend(part);
        }
    }

    pub fn add_each(&mut self, name: &str, values: impl IntoIterator<Item = impl AsRef<OsStr>>) {
        for value in values {
            self.add(name, value);
        }
    }

    /// Adds a file's path, size and time, so that the key changes when the file does.
    pub fn add_file(&mut self, name: &str, path: &Path) {
        self.add(name, path);
        if let Ok(file) = path.metadata() {
            self.add("size and time", format!("{} {} {}", file.len(), file.mtime(), file.mtime_nsec()));
        }
    }

    pub fn hash(&self) -> String {
        format!("{:016x}", xxh3_64(&self.0))
    }
}
