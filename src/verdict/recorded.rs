//! What a journal says about units. A record is matched by its digests, or if it has none, by its file names and targets.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::Path;

use super::finding::{Finding, Place};
use super::problem::{Problem, Strictness};
use crate::arch::{Built, Image, Images, Kind, Target};
use crate::binary::{Digest, Role, Unit};
use crate::journal::{CheckResult, LostCode, Record};
use crate::plan::Topic;
use crate::settings::{Mode, Policy};

/// The call that made a unit.
#[derive(Debug)]
pub struct RecordedCall {
    pub sources: Vec<String>,
    /// Why it holds other targets than the policy's.
    excuse: Option<String>,
    is_fallback: bool,
    built: Built,
    /// What the policy of that build asked for, if the record says.
    asked_for: Option<Images>,
    pub inherits: bool,
    losses: Vec<LostCode>,
    check: Option<CheckResult>,
    is_unchecked: bool,
}

/// All that identifies a unit which has neither a name nor a digest.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct UnitShape {
    is_link: bool,
    sass_gpus: BTreeSet<u16>,
}

#[derive(Debug, Default)]
pub struct Recorded {
    calls: Vec<RecordedCall>,
    by_digest: HashMap<Digest, usize>,
    /// The key is the stem of a source or of an object.
    by_stem: HashMap<OsString, Vec<usize>>,
    /// A call is listed once for each unit that it made.
    by_shape: HashMap<UnitShape, Vec<usize>>,
    has_journal: bool,
}

/// Builds a [`Recorded`] from a journal's records.
#[derive(Default)]
pub struct Recording {
    recorded: Recorded,
    /// The records without digests. If several made the same file, only the last is kept.
    current: HashMap<u64, Record>,
}

impl Recording {
    /// Takes the next record of the journal. One without digests is kept only if it has an exception, and only until
    /// its file is made again.
    pub fn add(&mut self, record: Record) {
        if !record.lasts() {
            return;
        }
        self.current.remove(&record.product());
        if record.units.is_some() {
            let index = self.recorded.calls.len();
            self.recorded.by_digest.extend(record.digests().map(|digest| (digest, index)));
            self.recorded.calls.push(RecordedCall::of(record));
        } else if record.exception.is_some() {
            self.current.insert(record.product(), record);
        }
    }

    /// Indexes the records that have no digests by file name and by targets, so that a unit can be matched to them.
    pub fn finish(self) -> Recorded {
        let (mut recorded, mut records) = (self.recorded, Vec::from_iter(self.current));
        records.sort_unstable_by_key(|&(product, _)| product);
        for (_, record) in records {
            let index = recorded.calls.len();
            let object = if record.phase.is_link() { None } else { record.output.as_ref() };
            for stem in record.sources.iter().chain(object).filter_map(|path| stem(path.as_ref())) {
                recorded.by_stem.entry(stem).or_default().push(index);
            }
            if let Built::Images(images) = &record.built {
                let sass_gpus = gpus(images, Kind::Sass);
                for _ in &record.sources {
                    recorded
                        .by_shape
                        .entry(UnitShape { is_link: false, sass_gpus: sass_gpus.clone() })
                        .or_default()
                        .push(index);
                }
                if record.phase.is_link() {
                    recorded.by_shape.entry(UnitShape { is_link: true, sass_gpus }).or_default().push(index);
                }
            }
            recorded.calls.push(RecordedCall::of(record));
        }
        Recorded { has_journal: true, ..recorded }
    }
}

impl RecordedCall {
    /// Keeps the parts of a journal's record that `verify` needs.
    fn of(record: Record) -> Self {
        let (is_fallback, losses) = (record.is_fallback(), record.losses());
        let excuse = record.exception.or(record.rule.map(|number| format!("rule {number} applied")));
        let asked_for = if record.rule.is_some() { record.general_policy } else { Some(record.policy) };
        let (asked_for, inherits) =
            (asked_for.filter(|images| !images.is_empty()), record.on_conflict == Mode::Inherit);
        let is_unchecked = record.remarks.iter().any(|remark| remark.topic == Topic::Unchecked);
        Self {
            sources: record.sources,
            excuse,
            is_fallback,
            built: record.built,
            asked_for,
            inherits,
            losses,
            check: record.check,
            is_unchecked,
        }
    }

    /// Returns the problems that remain for a unit that misses the policy, or `None` if this call gives it no excuse.
    pub(super) fn excuses(&self, unit: &Unit, policy: &Policy) -> Option<Vec<Problem>> {
        let excuse = self.excuse.as_ref()?;
        if let Some(problem) = self.lacks_what_was_never_asked(unit, policy) {
            return Some(vec![problem]);
        }
        let mut left_out = policy.images().sass_gpus();
        left_out.retain(|&gpu| unit.picked(gpu).is_none());
        if self.is_fallback && !left_out.is_empty() {
            return Some(vec![Problem::Fallback(left_out)]);
        }
        Some(vec![Problem::Excepted { holds: unit.images(), why: format!("the journal records: {excuse}") }])
    }

    /// Returns a problem if the unit lacks a target that the build's own policy did not have. No exception covers that.
    fn lacks_what_was_never_asked(&self, unit: &Unit, policy: &Policy) -> Option<Problem> {
        let (asked_for, holds) = (self.asked_for.as_ref()?, unit.images());
        let mut missing = policy.images();
        missing.retain(|&wanted| !asked_for.contains(&wanted) && !provides(&holds, wanted));
        let (sass, ptx): (Images, Images) = missing.iter().partition(|image| image.is_sass());
        if !sass.is_empty() {
            Some(Problem::MissingSass { missing: sass, holds, has_ptx_for_them: false })
        } else if !ptx.is_empty() && unit.role != Role::DeviceLink {
            Some(Problem::MissingPtx(ptx))
        } else {
            None
        }
    }

    /// Returns true if the unit has the targets that this call built. An old journal must not excuse a newer file.
    fn could_have_made(&self, unit: &Unit) -> bool {
        let Built::Images(built) = &self.built else { return true };
        let holds = unit.images();
        gpus(&holds, Kind::Sass) == gpus(built, Kind::Sass)
            && gpus(&holds, Kind::Ptx).is_subset(&gpus(built, Kind::Ptx))
    }
}

/// Returns true if `holds` has the wanted image, or one that stands in for it.
fn provides(holds: &Images, wanted: Image) -> bool {
    let mut held = holds.iter().map(Image::lto_as_sass).filter(|held| held.kind == wanted.kind);
    held.any(|held| held.target == wanted.target || held.target.stands_in_for(wanted.target))
}

/// How many nameless units of each shape have been excused in one file.
pub(super) type Excused = HashMap<UnitShape, usize>;

impl Recorded {
    pub fn has_digests(&self) -> bool {
        !self.by_digest.is_empty()
    }

    pub(super) fn has_journal(&self) -> bool {
        self.has_journal
    }

    pub(super) fn by_digest(&self, unit: &Unit) -> Option<&RecordedCall> {
        Some(&self.calls[*self.by_digest.get(&unit.digest?)?])
    }

    /// Returns what the shim saw this unit lose on a GPU. The unit alone may not show that.
    pub(super) fn loss(&self, unit: &Unit, gpu: Target) -> Option<&LostCode> {
        let digest = Record::digest_text(unit.digest?);
        let mut losses = self.by_digest(unit)?.losses.iter();
        losses.find(|lost| lost.gpu.target == gpu && lost.unit.as_ref().is_none_or(|own| *own == digest))
    }

    /// Returns true if the shim has checked the unit, and the policy cost it nothing.
    pub(super) fn lost_nothing(&self, unit: &Unit) -> bool {
        self.by_digest(unit).is_some_and(|call| matches!(call.check, Some(CheckResult::Clean | CheckResult::Repaired)))
    }

    /// Returns what only the journal can tell of a unit: the lines that it lost, and that it was not checked.
    pub(super) fn unseen_problems(&self, unit: &Unit, gpus: &[Target]) -> Vec<Problem> {
        let mut problems = Vec::new();
        for &gpu in gpus {
            if let Some(line) = self.loss(unit, gpu).and_then(|lost| lost.line.clone()) {
                problems.push(Problem::LostLines { gpu, line });
            }
        }
        if self.by_digest(unit).is_some_and(|call| call.is_unchecked) {
            problems.push(Problem::Unchecked);
        }
        problems
    }

    /// Finds the recorded call that made a unit, by the name of its source.
    pub(super) fn by_name(&self, unit: &Unit, source: &Path) -> Option<&RecordedCall> {
        let calls = self.by_stem.get(&stem(source)?)?.iter().map(|&index| &self.calls[index]);
        // Only an absolute path can tell apart two sources with the same name.
        let mut same_file =
            calls.filter(|call| !source.is_absolute() || call.sources.iter().any(|own| source == own.as_str()));
        same_file.find(|call| call.could_have_made(unit))
    }

    /// Returns a call that built the same targets. A compile makes one unit, so each call is returned only once.
    pub(super) fn by_targets(&self, unit: &Unit, excused: &mut Excused) -> Option<&RecordedCall> {
        let shape = UnitShape { is_link: unit.role == Role::DeviceLink, sass_gpus: gpus(&unit.images(), Kind::Sass) };
        let calls = self.by_shape.get(&shape)?;
        let used = excused.entry(shape).or_default();
        let call = Some(&self.calls[*calls.get(*used)?]).filter(|call| call.could_have_made(unit))?;
        *used += 1;
        Some(call)
    }
}

/// Returns the finding for a journal whose first damaged line is `line`.
pub fn damaged_journal(path: &str, line: usize, strictness: Strictness) -> Finding {
    Problem::DamagedJournal(line).finding(vec![Place { file: path.into(), ..Place::default() }], strictness)
}

/// Returns `k` for `k.cu`, `k.o` and `k.cu.o`.
fn stem(path: &Path) -> Option<OsString> {
    Some(path.file_prefix()?.into())
}

/// Returns the architecture numbers of the images of one kind. LTO IR counts as SASS.
fn gpus(images: &[Image], kind: Kind) -> BTreeSet<u16> {
    images
        .iter()
        .map(|image| image.lto_as_sass())
        .filter(|image| image.kind == kind)
        .map(|image| image.target.number)
        .collect()
}
