//! The files of the journals that `run` keeps for itself, one for each run.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Area, DataDirectory, LockFile, LockState, Sharing, StoreError};
use crate::os::list_directory;

const KEPT: usize = 20;

pub struct RunFile {
    pub path: PathBuf,
    /// This stays locked, which tells other runs that this one has not ended.
    lock: LockFile,
}

impl RunFile {
    /// Makes a new run's journal, and removes the oldest of those whose runs have ended.
    pub fn create(data: &DataDirectory) -> Result<Self, StoreError> {
        let directory = data.make(Area::Runs)?;
        for old in journals(data).iter().rev().skip(KEPT - 1) {
            if state_of(old) == LockState::Free {
                let _ = fs::remove_file(old);
            }
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let path = directory.join(format!("{:017}-{}.jsonl", now.as_micros(), std::process::id()));
        let lock =
            LockFile::create(&path).map_err(|cause| StoreError::cannot("create", &path)(cause).in_data_directory())?;
        // Without locks, no run can be shown to have ended, and only `prune` removes journals.
        lock.try_lock(LockFile::WHOLE, Sharing::Shared);
        Ok(Self { path, lock })
    }

    /// Returns the journal of the run that ended last.
    pub fn latest(data: &DataDirectory) -> Option<PathBuf> {
        journals(data).into_iter().max_by_key(|path| {
            let has_ended = state_of(path) != LockState::Busy;
            (has_ended, path.metadata().and_then(|file| file.modified()).ok())
        })
    }

    pub fn file(&self) -> &File {
        self.lock.file()
    }

    /// Tells a run that its journal lacks a call. The cause goes into a symbolic link, for which a full disk may still
    /// have room.
    pub fn mark_gap(journal: &Path, cause: &io::Error) {
        // A journal that the user has named lies among their own files.
        if journal.parent().is_some_and(|directory| directory.ends_with(Area::Runs.place())) {
            let _ = std::os::unix::fs::symlink(cause.to_string(), gap_mark(journal));
        }
    }

    /// Returns why a call could not write to the journal, if one has left a mark that says so, and removes the mark.
    pub fn take_gap_mark(&self) -> Option<String> {
        let mark = gap_mark(&self.path);
        let cause = fs::read_link(&mark).ok()?;
        let _ = fs::remove_file(mark);
        Some(cause.display().to_string())
    }

    /// Returns true if the path still leads to the file that this run made.
    pub fn is_in_place(&self) -> bool {
        match (self.path.metadata(), self.file().metadata()) {
            (Ok(at_path), Ok(own)) => (at_path.dev(), at_path.ino()) == (own.dev(), own.ino()),
            _ => false,
        }
    }
}

/// Returns the journals, the oldest first.
pub(super) fn journals(data: &DataDirectory) -> Vec<PathBuf> {
    let mut paths = list_directory(&data.path(Area::Runs));
    paths.retain(|path| !path.is_symlink());
    paths
}

/// Returns `Busy` for the journal of a run that has not ended.
pub(super) fn state_of(journal: &Path) -> LockState {
    LockFile::open(journal).map_or(LockState::Unsupported, |lock| lock.state(LockFile::WHOLE))
}

fn gap_mark(journal: &Path) -> PathBuf {
    journal.with_extension("gap")
}
