//! The lines of a build's summary: what did not go as the policy says, in which files, and what to do.

use std::collections::{BTreeMap, BTreeSet};

use super::{Build, Event};
use crate::arch::dotted;
use crate::plan::{Remark, Topic};
use crate::text::{counted, few_of, file_name, joined, shown};

/// `run` promises at most ten lines, and adds two of its own.
pub const MAX_LINES: usize = 8;
const OTHER_FILES_NAMED: usize = 3;

/// Returns the heading under which the summary lists the remarks of a topic.
fn heading(topic: Topic) -> &'static str {
    match topic {
        Topic::Stopped => "Stopped",
        Topic::EmptyKernels => "Empty kernels",
        Topic::LostLines => "Lost code",
        Topic::EmptyOnLaterGpu => "Empty kernels on later GPUs",
        Topic::LostInLink => "Kernels lost in a link",
        Topic::ToolkitLacksTarget => "Targets that nvcc lacks",
        Topic::OtherTargets => "Not the policy's targets",
        Topic::Repaired => "Repaired",
        Topic::Tied => "Kept at the build's architecture",
        Topic::Unchecked => "Not checked",
        Topic::NearMiss => "May need a target that ends in a",
        Topic::TargetInMacro => "A target in a macro",
        Topic::BelowLowest => "Below the build's lowest target",
        Topic::Extra | Topic::Other => "Other",
    }
}

impl Build {
    /// Returns what a user should take note of, in at most `most` lines.
    pub fn closing_lines(&self, most: usize) -> Vec<String> {
        let mut topics = self.by_topic();
        topics.remove(&Topic::Extra);
        let mut lines = Vec::from_iter(self.bypassed_line());
        lines.extend(self.mended_line());
        let room = most.saturating_sub(lines.len());
        let remedies_get_own_lines = 2 * topics.len() <= room;
        for (topic, files) in topics.into_iter().take(room) {
            let (what, remedy) = topic_line(topic, &files);
            if remedies_get_own_lines && !matches!(topic, Topic::Repaired | Topic::Unchecked) {
                lines.extend([what, format!("  {remedy}")]);
            } else {
                lines.push(format!("{what} {remedy}"));
            }
        }
        lines.iter().map(|line| shown(line.as_bytes())).collect()
    }

    /// Returns the number of files that the closing lines would be about.
    pub fn remarked_files(&self) -> usize {
        self.calls.iter().filter(|call| call.remarks.iter().any(|remark| remark.topic != Topic::Extra)).count()
    }

    /// Returns the summary's line about files that sccache compiled without the shim, if there are any.
    fn bypassed_line(&self) -> Option<String> {
        let files = self.events.iter().filter_map(|event| match event {
            Event::BypassedBySccache(file) => Some(file_name(file)),
            _ => None,
        });
        let files = few_of(files);
        if files.is_empty() {
            return None;
        }
        Some(format!("sccache bypassed the policy for {files}. Put it behind the shim, with --launcher=sccache."))
    }

    /// Returns the summary's line about fetched libraries that the result needs, if there are any.
    fn fetched_libraries_line(&self) -> Option<String> {
        let libraries = self.events.iter().filter_map(|event| match event {
            Event::LinksFetchedLibrary(name) => Some(name),
            _ => None,
        });
        let libraries = joined(libraries, ", ");
        if libraries.is_empty() {
            return None;
        }
        let packages = self.events.iter().filter_map(|event| match event {
            Event::NeedsPackage(package) => Some(package),
            _ => None,
        });
        let elsewhere = match joined(packages, " ") {
            none if none.is_empty() => "install the same.".into(),
            packages => format!("it needs: micromamba install -c conda-forge {packages}"),
        };
        Some(format!(
            "The result links {libraries} from what was fetched, so start it here under run or env. Elsewhere, {elsewhere}"
        ))
    }

    /// Names the build's targets that were dropped, if there are several. The project may also have put that list in a
    /// header, and trust it at run time.
    fn dropped_targets_line(&self) -> Option<String> {
        let compiles = self.calls.iter().filter(|call| !call.unchanged && !call.sources.is_empty());
        let mut dropped = BTreeSet::new();
        for call in compiles {
            let gpus = call.requested.sass_gpus().into_iter();
            dropped.extend(gpus.filter(|&gpu| call.built.known().iter().all(|image| image.target.gpu() != gpu)));
        }
        if dropped.len() < 2 {
            return None;
        }
        Some(format!("The build's own targets {} were dropped.", dotted(&Vec::from_iter(dropped))))
    }

    /// Returns the sentences that are only for information.
    pub fn asides(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(files) = self.by_topic().remove(&Topic::Extra) {
            let (_, remark) = files[0];
            lines.push(format!("{} {}. {}", counted(files.len(), "file"), remark.what, remark.remedy));
        }
        if let Some(gpu) = self.shown_gpu {
            lines.push(format!(
                "The build looked for one GPU and was shown {}, so it may be tuned for that.",
                gpu.target.dotted()
            ));
        }
        lines.extend(self.dropped_targets_line());
        lines.extend(self.fetched_libraries_line());
        lines.extend(self.memory_waits_line());
        lines
    }

    /// Returns the files that each topic concerns, each with its first remark on that topic.
    fn by_topic(&self) -> BTreeMap<Topic, Vec<(&str, &Remark)>> {
        let mut topics: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for call in &self.calls {
            for alike in call.remarks.chunk_by(|one, other| (one.topic, &one.source) == (other.topic, &other.source)) {
                let files = call.subjects_of(&alike[0]).iter().map(|file| (file_name(file), &alike[0]));
                topics.entry(alike[0].topic).or_default().extend(files);
            }
        }
        topics.retain(|_, files| !files.is_empty());
        topics
    }
}

/// Returns what happened to the files of one topic, and what to do.
fn topic_line(topic: Topic, files: &[(&str, &Remark)]) -> (String, String) {
    let ((file, remark), others) = (files[0], &files[1..]);
    let mut line = format!("{}, {}: {file} {}.", heading(topic), counted(files.len(), "file"), remark.what);
    if !others.is_empty() {
        let more = if others.len() > OTHER_FILES_NAMED { " and more" } else { "" };
        line += &format!(" Also {}{more}.", joined(others.iter().take(OTHER_FILES_NAMED).map(|(file, _)| file), ", "));
    }
    (line, remark.remedy.clone())
}
