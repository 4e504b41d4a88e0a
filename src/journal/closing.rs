//! The last word on a build: what did not go as the policy says, in which files, and what to do.

use std::collections::{BTreeMap, BTreeSet};

use super::{Build, Event};
use crate::arch::dotted;
use crate::plan::{Remark, Topic};
use crate::text::{counted, few_of, joined, shown};

/// `run` adds two, and promises ten.
pub const MAX_LINES: usize = 8;
const OTHER_FILES_NAMED: usize = 3;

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
        Topic::Unchecked => "Not checked",
        Topic::NearMiss => "May need a target that ends in a",
        Topic::TargetInMacro => "A target in a macro",
        Topic::BelowLowest => "Below the build's lowest target",
        Topic::Extra | Topic::Other => "Other",
    }
}

impl Build {
    /// What a user should take note of, in at most `most` lines. Empty when there is nothing to tell.
    pub fn closing_lines(&self, most: usize) -> Vec<String> {
        let mut topics = self.by_topic();
        topics.remove(&Topic::Extra);
        let bypassed = self.bypassed_line();
        let most = most - bypassed.iter().len();
        let has_room = 2 * topics.len() <= most;
        let lines = topics.into_iter().take(most).flat_map(|(topic, files)| match told(topic, &files) {
            (what, remedy) if has_room && !matches!(topic, Topic::Repaired | Topic::Unchecked) => {
                vec![what, format!("  {remedy}")]
            }
            (what, remedy) => vec![format!("{what} {remedy}")],
        });
        bypassed.into_iter().chain(lines).map(|line| shown(line.as_bytes())).collect()
    }

    /// Returns the number of files that the closing lines would be about.
    pub fn remarked_files(&self) -> usize {
        self.calls.iter().filter(|call| call.remarks.iter().any(|remark| remark.topic != Topic::Extra)).count()
    }

    fn bypassed_line(&self) -> Option<String> {
        let files = self.events.iter().filter_map(|event| match event {
            Event::BypassedBySccache(file) => Some(file_name(file)),
            Event::LinksFetchedLibrary(_) => None,
        });
        let files = few_of(files);
        (!files.is_empty()).then(|| {
            format!("sccache bypassed the policy for {files}. Put it behind the shim, with --launcher=sccache.")
        })
    }

    fn fetched_libraries_line(&self) -> Option<String> {
        let libraries = self.events.iter().filter_map(|event| match event {
            Event::LinksFetchedLibrary(name) => Some(name),
            Event::BypassedBySccache(_) => None,
        });
        let libraries = joined(libraries, ", ");
        (!libraries.is_empty()).then(|| {
            format!("The result links {libraries} from what was fetched. Install the same where it is to run.")
        })
    }

    /// A project with a list of its own may also have put that in a header, and trust it at run time.
    fn dropped_targets_line(&self) -> Option<String> {
        let compiles = self.calls.iter().filter(|call| !call.unchanged && !call.sources.is_empty());
        let mut dropped = BTreeSet::new();
        for call in compiles {
            let gpus = call.requested.sass_gpus().into_iter();
            dropped.extend(gpus.filter(|&gpu| call.built.known().iter().all(|image| image.target.gpu() != gpu)));
        }
        (dropped.len() > 1)
            .then(|| format!("The build's own targets {} were dropped.", dotted(&Vec::from_iter(dropped))))
    }

    /// What is worth a word in passing, and needs nothing done.
    pub fn asides(&self) -> Vec<String> {
        let extra = self.by_topic().remove(&Topic::Extra).unwrap_or_default();
        let said =
            |(_, remark): &(_, &Remark)| format!("{} {}. {}", counted(extra.len(), "file"), remark.what, remark.remedy);
        let shown = self.shown_gpu.map(|gpu| {
            format!("The build looked for one GPU and was shown {}, so it may be tuned for that.", gpu.target.dotted())
        });
        let lines = [
            extra.first().map(said),
            shown,
            self.dropped_targets_line(),
            self.fetched_libraries_line(),
            self.memory_waits_line(),
        ];
        lines.into_iter().flatten().collect()
    }

    /// The files that each topic concerns.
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

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// What happened, and what to do.
fn told(topic: Topic, files: &[(&str, &Remark)]) -> (String, String) {
    let ((file, remark), others) = (files[0], &files[1..]);
    let mut line = format!("{}, {}: {file} {}.", heading(topic), counted(files.len(), "file"), remark.what);
    if !others.is_empty() {
        let more = if others.len() > OTHER_FILES_NAMED { " and more" } else { "" };
        line += &format!(" Also {}{more}.", joined(others.iter().take(OTHER_FILES_NAMED).map(|(file, _)| file), ", "));
    }
    (line, remark.remedy.clone())
}
