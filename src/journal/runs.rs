//! The journals that `run` keeps for itself, one for each run.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::os::Environment;
use crate::toolkit::directory::{RUN_JOURNALS, data_directory};

const KEPT: usize = 20;

pub struct RunJournal {
    pub path: PathBuf,
    /// Tells other runs that this one has not ended.
    _lock: File,
}

fn directory(environment: &Environment) -> Option<PathBuf> {
    Some(data_directory(environment)?.join(RUN_JOURNALS))
}

/// The oldest first.
fn listed(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort_unstable();
    paths
}

pub fn latest(environment: &Environment) -> Option<PathBuf> {
    listed(&directory(environment)?).pop()
}

impl RunJournal {
    pub fn start(environment: &Environment) -> io::Result<Self> {
        let directory = directory(environment).ok_or(io::ErrorKind::NotFound)?;
        fs::create_dir_all(&directory)?;
        for old in listed(&directory).iter().rev().skip(KEPT - 1) {
            if File::options().write(true).open(old).is_ok_and(|file| file.try_lock().is_ok()) {
                let _ = fs::remove_file(old);
            }
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let path = directory.join(format!("{:017}-{}.jsonl", now.as_micros(), std::process::id()));
        // The clone has a number above 2, so it cannot stand in for a closed standard stream.
        let file = File::options().read(true).append(true).create(true).open(&path)?.try_clone()?;
        // Some cluster file systems have no locks; then nothing is pruned either.
        let _ = file.try_lock_shared();
        Ok(Self { path, _lock: file })
    }
}
