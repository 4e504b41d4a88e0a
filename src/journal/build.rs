//! One build, as its journal tells it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::BufRead;
use std::path::Path;

use serde::Serialize;

use super::{CheckResult, Event, JournalError, Record, file};
use crate::arch::{Built, Image};

#[derive(Debug, Default, Serialize)]
pub struct Counts {
    pub calls: usize,
    pub configure_calls: usize,
    pub failed_calls: usize,
    /// The compiles and links, and of those the ones that made device code from a source.
    pub code_calls: usize,
    pub compiles: usize,
    pub intercepted_configure_calls: usize,
    /// For each result of the check, the number of calls.
    pub checks: BTreeMap<CheckResult, usize>,
    pub damaged_lines: Vec<usize>,
    /// For each target, the number of calls that lost or gained it.
    pub dropped: BTreeMap<Image, usize>,
    pub added: BTreeMap<Image, usize>,
}

#[derive(Default)]
pub struct Build {
    pub counts: Counts,
    /// The command and directory of the run whose own journal this is.
    pub run: Option<String>,
    /// The one GPU of several that it was shown.
    pub(super) shown_gpu: Option<Image>,
    pub(super) events: BTreeSet<Event>,
    /// The calls that failed, in order, without those whose file was made after all.
    pub(super) failed_calls: Vec<Record>,
    pub(super) patterns: BTreeSet<String>,
    /// The calls whose outputs make up the build: of those that made the same file, the last.
    pub(super) calls: Vec<Record>,
}

impl Build {
    pub fn read(path: &Path) -> Result<Self, JournalError> {
        Self::read_from(file::open(path)?, path)
    }

    pub(super) fn read_from(reader: impl BufRead, path: &Path) -> Result<Self, JournalError> {
        let (mut build, mut last) = (Self::default(), HashMap::new());
        build.counts.damaged_lines = file::read_from(reader, path, |mut record| {
            build.shown_gpu = record.shown_gpu.or(build.shown_gpu);
            if !record.is_call() {
                build.events.extend(record.event);
                build.run = record.run.or(build.run.take());
                return;
            }
            build.count(&record);
            if record.failed {
                build.failed_calls.push(record);
            } else if record.lasts() {
                last.insert(record.product(), build.calls.len());
                build.patterns.extend(std::mem::take(&mut record.patterns));
                build.failed_calls.retain(|failed| failed.output != record.output || failed.sources != record.sources);
                build.calls.push(record);
            } else if record.phase.makes_code() {
                // A configure step tries flags and host compilers until one works.
                build.failed_calls.retain(|failed| !failed.configure);
            }
        })?;
        let mut indices = 0..;
        build.calls.retain(|record| indices.next() == Some(last[&record.product()]));
        Ok(build)
    }

    pub fn fails_strict(&self) -> bool {
        let is_bypassed = self.events.iter().any(|event| matches!(event, Event::BypassedBySccache(_)));
        is_bypassed || self.calls.iter().any(Record::fails_strict)
    }

    fn count(&mut self, record: &Record) {
        let counts = &mut self.counts;
        counts.calls += 1;
        counts.configure_calls += usize::from(record.configure);
        counts.failed_calls += usize::from(record.failed);
        counts.code_calls += usize::from(record.phase.makes_code());
        counts.compiles += usize::from(record.phase.makes_code() && !record.sources.is_empty() && record.lasts());
        counts.intercepted_configure_calls += usize::from(record.configure && record.intercepted);
        if let Some(result) = record.check {
            *counts.checks.entry(result).or_default() += 1;
        }
        if record.configure || record.unchanged {
            return;
        }
        let built = match &record.built {
            Built::Images(images) => images,
            Built::NvccDecides => &record.policy,
        };
        for image in record.requested.iter().filter(|image| !built.contains(image)) {
            *counts.dropped.entry(image).or_default() += 1;
        }
        for image in built.iter().filter(|image| !record.requested.contains(image)) {
            *counts.added.entry(image).or_default() += 1;
        }
    }
}
