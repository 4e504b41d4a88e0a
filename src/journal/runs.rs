//! The journals that `run` keeps for itself, one for each run.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Build, IfMissing, Record, append};
use crate::os::Environment;
use crate::os::variables;
use crate::toolkit::directory::{RUN_JOURNALS, data_directory};

const KEPT: usize = 20;

pub struct RunJournal {
    pub path: PathBuf,
    /// Tells other runs that this one has not ended.
    file: File,
}

fn directory(environment: &Environment) -> Option<PathBuf> {
    Some(data_directory(environment)?.join(RUN_JOURNALS))
}

/// The oldest first.
fn listed(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| !path.is_symlink());
    paths.sort_unstable();
    paths
}

/// That of the run around this process, or else of the one that ended last.
pub fn latest(environment: &Environment) -> Option<PathBuf> {
    if let Some(journals) = environment.get(variables::RUN_JOURNALS) {
        return std::env::split_paths(journals).last();
    }
    let last_written = |path: &PathBuf| path.metadata().and_then(|file| file.modified()).ok();
    listed(&directory(environment)?).into_iter().max_by_key(|path| (has_ended(path), last_written(path)))
}

fn has_ended(journal: &Path) -> bool {
    File::options().write(true).open(journal).is_ok_and(|file| file.try_lock().is_ok())
}

fn gap_mark(journal: &Path) -> PathBuf {
    journal.with_extension("gap")
}

/// Tells the run that its journal lacks a call. A link holds the cause, as a full disk may still have room for one.
pub fn mark_gap(journal: &Path, cause: &io::Error) {
    // A journal that the user has named lies among their own files.
    if journal.parent().is_some_and(|directory| directory.ends_with(RUN_JOURNALS)) {
        let _ = std::os::unix::fs::symlink(cause.to_string(), gap_mark(journal));
    }
}

impl RunJournal {
    pub fn start(environment: &Environment) -> io::Result<Self> {
        let directory = directory(environment).ok_or(io::ErrorKind::NotFound)?;
        fs::create_dir_all(&directory)?;
        for old in listed(&directory).iter().rev().skip(KEPT - 1) {
            if has_ended(old) {
                let _ = fs::remove_file(old);
            }
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let path = directory.join(format!("{:017}-{}.jsonl", now.as_micros(), std::process::id()));
        // The clone has a number above 2, so it cannot stand in for a closed standard stream.
        let file = File::options().read(true).append(true).create(true).open(&path)?.try_clone()?;
        // Some cluster file systems have no locks; then nothing is pruned either.
        let _ = file.try_lock_shared();
        Ok(Self { path, file })
    }

    /// Writes the last line, which says what ran, and reads the build back. With it comes why it is incomplete, if it is.
    pub fn end(self, command: String) -> (Build, Option<String>) {
        let mark = gap_mark(&self.path);
        let marked = fs::read_link(&mark).map(|cause| format!("a call could not write to it: {}", cause.display()));
        let _ = fs::remove_file(mark);
        let identity = |file: fs::Metadata| (file.dev(), file.ino());
        let is_in_place = self.path.metadata().map(identity).ok() == self.file.metadata().map(identity).ok();
        let last_line = Record { schema: Record::SCHEMA, run: Some(command), ..Record::default() };
        let appended = is_in_place.then(|| append(&self.path, &last_line, IfMissing::Fail));
        // The time of a write is too coarse to order runs by.
        let _ = self.file.set_modified(SystemTime::now());
        let build = Build::read_from(BufReader::new(&self.file), &self.path);
        let gap = match (appended, marked, &build) {
            (None, ..) => Some("it was removed during the build".into()),
            (_, Ok(cause), _) => Some(cause),
            (Some(Err(cause)), ..) => Some(format!("it cannot be written: {cause}")),
            (.., Err(error)) => Some(error.to_string()),
            (.., Ok(build)) => build.counts.damaged_lines.first().map(|line| format!("its line {line} is damaged")),
        };
        (build.unwrap_or_default(), gap)
    }
}
