//! The journal that `run` keeps for itself.

use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Build, IfMissing, Line, Notice, append};
use crate::os::{Environment, variables};
use crate::store::{DataDirectory, RunFile, StoreError};

pub struct RunJournal(RunFile);

impl RunJournal {
    pub fn start(environment: &Environment) -> Result<Self, StoreError> {
        RunFile::create(&DataDirectory::locate(environment)?).map(Self)
    }

    /// Returns the journal of the run around this process, or else of the run that ended last.
    pub fn latest(environment: &Environment) -> Option<PathBuf> {
        match environment.get(variables::RUN_JOURNALS) {
            Some(journals) => std::env::split_paths(journals).last(),
            None => RunFile::latest(&DataDirectory::locate(environment).ok()?),
        }
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Only advice depends on this, so a failure to write it is no gap.
    pub fn note_pytorchs_cuda(&self, major: u16) {
        let _ = append(self.path(), &Line::Notice(Notice::PytorchsCuda(major)), IfMissing::Fail);
    }

    /// Writes the last line, which says what ran, and reads the build back. If the journal is incomplete, it also returns why.
    pub fn end(self, what_ran: String) -> (Build, Option<String>) {
        let mut gap = self.0.take_gap_mark().map(|cause| format!("a call could not write to it: {cause}"));
        if !self.0.is_in_place() {
            gap = Some("it was removed during the build".into());
        } else if let Err(cause) = append(self.path(), &Line::Notice(Notice::Run(what_ran)), IfMissing::Fail) {
            gap.get_or_insert(format!("it cannot be written: {cause}"));
        }
        // The time that a write sets is too coarse to order runs by.
        let _ = self.0.file().set_modified(SystemTime::now());
        match Build::read_from(BufReader::new(self.0.file()), self.path()) {
            Ok(build) => {
                let damage = build.counts.damaged_lines.first().map(|line| format!("its line {line} is damaged"));
                (build, gap.or(damage))
            }
            Err(error) => (Build::default(), gap.or(Some(error.to_string()))),
        }
    }
}
