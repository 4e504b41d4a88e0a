//! The journals that `run` keeps for itself, one for each run.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Build, IfMissing, Line, Notice, append};
use crate::os::Environment;
use crate::os::variables;
use crate::toolkit::directory::{RUN_JOURNALS, data_directory};

const KEPT: usize = 20;

pub struct RunJournal {
    pub path: PathBuf,
    /// This stays locked, which tells other runs that this one has not ended.
    file: File,
}

fn directory(environment: &Environment) -> Option<PathBuf> {
    Some(data_directory(environment)?.join(RUN_JOURNALS))
}

/// Returns the journals in a directory, the oldest first.
fn listed(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| !path.is_symlink());
    paths.sort_unstable();
    paths
}

/// Returns the journal of the run around this process, or else of the run that ended last.
pub fn latest(environment: &Environment) -> Option<PathBuf> {
    if let Some(journals) = environment.get(variables::RUN_JOURNALS) {
        return std::env::split_paths(journals).last();
    }
    let journals = listed(&directory(environment)?);
    journals.into_iter().max_by_key(|path| (has_ended(path), path.metadata().and_then(|file| file.modified()).ok()))
}

fn has_ended(journal: &Path) -> bool {
    File::options().write(true).open(journal).is_ok_and(|file| file.try_lock().is_ok())
}

fn gap_mark(journal: &Path) -> PathBuf {
    journal.with_extension("gap")
}

/// Tells the run that its journal lacks a call. The cause goes into a symbolic link, for which a full disk may still have room.
pub fn mark_gap(journal: &Path, cause: &io::Error) {
    // A journal that the user has named lies among their own files.
    if journal.parent().is_some_and(|directory| directory.ends_with(RUN_JOURNALS)) {
        let _ = std::os::unix::fs::symlink(cause.to_string(), gap_mark(journal));
    }
}

impl RunJournal {
    /// Makes a new run's own journal, and removes the oldest of those whose runs have ended.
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

    /// Writes the last line, which says what ran, and reads the build back. If the journal is incomplete, it also returns why.
    pub fn end(self, command: String) -> (Build, Option<String>) {
        let mut gap = self.take_gap_mark();
        if !self.is_in_place() {
            gap = Some("it was removed during the build".into());
        } else if let Err(cause) = append(&self.path, &Line::Notice(Notice::Run(command)), IfMissing::Fail) {
            gap.get_or_insert(format!("it cannot be written: {cause}"));
        }
        // The time that a write sets is too coarse to order runs by.
        let _ = self.file.set_modified(SystemTime::now());
        match Build::read_from(BufReader::new(&self.file), &self.path) {
            Ok(build) => {
                let damage = build.counts.damaged_lines.first().map(|line| format!("its line {line} is damaged"));
                (build, gap.or(damage))
            }
            Err(error) => (Build::default(), gap.or(Some(error.to_string()))),
        }
    }

    /// Returns why the journal lacks a call, if one has left a mark that says so, and removes the mark.
    fn take_gap_mark(&self) -> Option<String> {
        let mark = gap_mark(&self.path);
        let cause = fs::read_link(&mark).ok()?;
        let _ = fs::remove_file(mark);
        Some(format!("a call could not write to it: {}", cause.display()))
    }

    /// Returns true if the path still leads to the file that this run made.
    fn is_in_place(&self) -> bool {
        match (self.path.metadata(), self.file.metadata()) {
            (Ok(at_path), Ok(own)) => (at_path.dev(), at_path.ino()) == (own.dev(), own.ino()),
            _ => false,
        }
    }
}
