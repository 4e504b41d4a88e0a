//! One build, as its journal records it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;
use std::path::Path;

use foldhash::HashSet;
use serde::Serialize;

use super::{CheckResult, Event, JournalError, Line, Mended, Notice, Record, file};
use crate::arch::{Built, Image};
use crate::nvcc::Phase;

#[derive(Debug, Default, Serialize)]
pub struct Counts {
    pub calls: usize,
    pub configure_calls: usize,
    pub failed_calls: usize,
    /// The number of compiles and links.
    pub code_calls: usize,
    /// The number of those that made device code from a source.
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
    /// The program and directory of the run whose own journal this is.
    pub run: Option<String>,
    /// The GPU that the build was shown, if it looked for one and the policy has several.
    pub(super) shown_gpu: Option<Image>,
    pub(super) pytorchs_cuda: Option<u16>,
    pub(super) mended: Vec<Mended>,
    pub(super) events: BTreeSet<Event>,
    /// The calls that failed, in order, without those whose file was made after all.
    pub(super) failed_calls: Vec<Record>,
    pub(super) patterns: BTreeSet<String>,
    /// The calls whose outputs make up the build. If several made the same file, this has only the last.
    pub(super) calls: Vec<Record>,
}

impl Build {
    pub fn read(path: &Path) -> Result<Self, JournalError> {
        Self::read_from(file::open(path)?, path)
    }

    /// Reads a journal, and keeps the last call that made each file. `path` is only for error messages.
    pub(super) fn read_from(reader: impl BufRead, path: &Path) -> Result<Self, JournalError> {
        let mut build = Self::default();
        build.counts.damaged_lines = file::read_from(reader, path, |line| match line {
            Line::Call(record) => build.add_call(record),
            Line::Notice(Notice::ShownGpu(gpu)) => build.shown_gpu = Some(gpu),
            Line::Notice(Notice::Event(event)) => drop(build.events.insert(event)),
            Line::Notice(Notice::HostFailure(failure)) => build.failed_calls.push(failure.into()),
            Line::Notice(Notice::Mended(mended)) => build.mended.push(mended),
            Line::Notice(Notice::PytorchsCuda(major)) => build.pytorchs_cuda = Some(major),
            Line::Notice(Notice::Run(command)) => build.run = Some(command),
        })?;
        // Going backwards, the first call to make a file is the one that counts. Records are too large to reverse.
        let mut made = HashSet::default();
        let mut is_last: Vec<_> = build.calls.iter().rev().map(|record| made.insert(record.product())).collect();
        build.calls.retain(|_| is_last.pop() == Some(true));
        Ok(build)
    }

    /// Counts a call, and keeps it if it failed or made a part of the build. A success cancels an earlier failure of
    /// its file.
    fn add_call(&mut self, mut record: Record) {
        self.shown_gpu = record.shown_gpu.or(self.shown_gpu);
        self.count(&record);
        if record.interrupted {
            return;
        }
        if record.failed {
            self.failed_calls.push(record);
        } else if record.lasts() {
            // FindCUDA asks for each file's dependencies first, and the compile will have the same remarks.
            if record.phase == Phase::Dependencies {
                record.remarks.clear();
            }
            self.patterns.extend(std::mem::take(&mut record.patterns));
            self.failed_calls.retain(|failed| failed.output != record.output || failed.sources != record.sources);
            self.calls.push(record);
        } else if record.phase.makes_code() {
            // A configure step tries flags and host compilers until one works.
            self.failed_calls.retain(|failed| !failed.configure);
        }
    }

    /// Returns true if `run --strict` must fail this build, although its command succeeded.
    pub fn fails_strict(&self) -> bool {
        let is_bypassed = self.events.iter().any(|event| matches!(event, Event::BypassedBySccache(_)));
        is_bypassed || self.ignored_failures().next().is_some() || self.calls.iter().any(Record::fails_strict)
    }

    /// Adds a call to the totals, with the targets that it lost and gained.
    fn count(&mut self, record: &Record) {
        let counts = &mut self.counts;
        counts.calls += 1;
        counts.configure_calls += usize::from(record.configure);
        counts.failed_calls += usize::from(record.failed);
        counts.code_calls += usize::from(record.phase.makes_code());
        counts.compiles += usize::from(record.phase.makes_code() && !record.sources.is_empty() && record.lasts());
        counts.intercepted_configure_calls +=
            usize::from(record.configure && record.intercepted && !record.sources.is_empty());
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
