//! Which entries of the data directory are in use, and when each last was.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use nix::fcntl::{FcntlArg, fcntl};
use xxhash_rust::xxh3::xxh3_64;

use super::fetched::PARTS;
use super::publish::publish;
use super::shim_directory::{PRIVATE, REAL_NVCC, SHIM, USES};
use super::{Area, CacheKey, Content, DataDirectory, LockFile, Sharing, StoreError};
use crate::os::{self, list_directory};

/// A run shares this slot until it knows its entries, and `prune` has it alone. Each entry has a slot of its own.
pub(super) const CHOOSING: u32 = 0;
/// Above the numbers that shells and make use.
const INHERITED_DESCRIPTOR: i32 = 200;

/// A shim directory, a mirror or a fetched part.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Entry {
    pub area: Area,
    pub directory: PathBuf,
}

/// Keeps `prune` away from what a run uses, until it is dropped. If the data directory cannot be written, it does nothing.
pub struct Lease {
    data: Option<DataDirectory>,
    lock: Option<LockFile>,
}

impl Lease {
    /// Starts with all of the data directory.
    pub fn take(data: Option<DataDirectory>) -> Self {
        let lock = data.as_ref().and_then(|data| data.use_locks().ok());
        if let Some(lock) = &lock {
            lock.lock(CHOOSING, Sharing::Shared, || os::say("waiting for nvcc-shim prune"));
        }
        Self { data, lock }
    }

    /// Gives back all but the entries that `directory` lies in and links to, and notes that they were used now.
    pub fn narrow_to(&self, directory: &Path) {
        let (Some(data), Some(lock)) = (&self.data, &self.lock) else { return };
        for entry in data.entries_used_by(directory) {
            lock.try_lock(entry.slot(), Sharing::Shared);
            let _ = File::open(&entry.directory).and_then(|directory| directory.set_modified(SystemTime::now()));
        }
        lock.unlock(CHOOSING);
    }

    /// Like [`Self::narrow_to`], but for as long as `install`'s directory exists.
    pub fn keep_for_install(&self, directory: &Path) {
        let Some(data) = self.data.as_ref().filter(|data| !data.entries_used_by(directory).is_empty()) else { return };
        let mut key = CacheKey::default();
        key.add("installed directory", directory);
        if let Ok(installs) = data.make(Area::Installs) {
            let _ = publish(&installs.join(key.hash()), Content::Data(os::path_bytes(directory)), &installs, 0o755);
        }
        self.narrow_to(directory);
    }

    /// Lets the program that replaces this one hold the lease.
    pub fn pass_on(&self) {
        let _ = self.lock.as_ref().map(|lock| fcntl(lock.file(), FcntlArg::F_DUPFD(INHERITED_DESCRIPTOR)));
    }
}

impl Entry {
    pub fn slot(&self) -> u32 {
        let name = self.directory.file_name().unwrap_or_default();
        1 + (xxh3_64(name.as_encoded_bytes()) >> 34) as u32
    }

    /// A build tree goes on calling its shim outside `run`, which shows only in the time of access. Version 1 of the
    /// data directory noted a run in the time of the lock.
    pub fn last_use(&self) -> SystemTime {
        let marks = [self.directory.clone(), self.directory.join(PRIVATE).join("lock")];
        let marked = marks.iter().flat_map(|mark| mark.metadata()?.modified());
        let programs = [self.directory.join(SHIM), self.directory.join("prefix").join(SHIM)];
        let own_programs = programs.iter().filter(|program| !program.is_symlink());
        marked
            .chain(own_programs.flat_map(|program| program.metadata()?.accessed()))
            .max()
            .unwrap_or_else(SystemTime::now)
    }
}

impl DataDirectory {
    pub(super) fn use_locks(&self) -> Result<LockFile, StoreError> {
        let path = self.make(Area::Shims)?.with_file_name("in-use");
        LockFile::create(&path).map_err(StoreError::cannot("create", &path))
    }

    /// Returns every entry, by a path that is free of links.
    pub(super) fn entries(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for (area, below) in [(Area::Shims, ""), (Area::Mirrors, ""), (Area::Fetched, PARTS)] {
            let Ok(parent) = self.path(area).join(below).canonicalize() else { continue };
            let directories = list_directory(&parent).into_iter().filter(|path| path.is_dir() && !path.is_symlink());
            entries.extend(directories.map(|directory| Entry { area, directory }));
        }
        entries
    }

    /// Returns the entries that a shim directory lies in or links to.
    pub(super) fn entries_used_by(&self, directory: &Path) -> Vec<Entry> {
        let links = list_directory(&directory.join(USES));
        // Before there were those links, this one led to the toolkit.
        let others = [directory.into(), directory.join(REAL_NVCC)];
        let used: Vec<_> = links.iter().chain(&others).flat_map(|path| path.canonicalize()).collect();
        let mut entries = self.entries();
        entries.retain(|entry| used.iter().any(|path| path.starts_with(&entry.directory)));
        entries
    }
}
