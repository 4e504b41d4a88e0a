//! What a journal says of units: by digest, or for records without digests by name and targets.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::Path;

use super::finding::{Finding, Place};
use super::problem::{Problem, Strictness};
use crate::arch::{Built, Image, Images, Kind, Target};
use crate::binary::{Digest, Role, Unit};
use crate::journal::{CheckResult, LostCode, Record};
use crate::plan::Topic;
use crate::policy::{Mode, Policy};

/// The call that made a unit.
#[derive(Debug)]
pub struct Maker {
    pub sources: Vec<String>,
    /// Why it holds other targets than the policy's.
    excuse: Option<String>,
    is_fallback: bool,
    built: Built,
    /// What the policy of that build asked for. None where the record does not say.
    asked_for: Option<Images>,
    pub inherits: bool,
    losses: Vec<LostCode>,
    check: Option<CheckResult>,
    is_unchecked: bool,
}

/// All that a unit without a name or a digest can be known by.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    is_link: bool,
    sass_gpus: BTreeSet<u16>,
}

#[derive(Debug, Default)]
pub struct Recorded {
    makers: Vec<Maker>,
    by_digest: HashMap<Digest, usize>,
    /// By the stem of a source or of an object.
    by_stem: HashMap<OsString, Vec<usize>>,
    /// Once for each unit that the call made.
    by_shape: HashMap<Shape, Vec<usize>>,
    has_journal: bool,
}

/// [`Recorded`] while a journal is being read.
#[derive(Default)]
pub struct Recording {
    recorded: Recorded,
    /// Of the calls without digests that made the same file, the last.
    current: HashMap<u64, Record>,
}

impl Recording {
    pub fn add(&mut self, record: Record) {
        if !record.lasts() {
            return;
        }
        self.current.remove(&record.product());
        if record.units.is_some() {
            let index = self.recorded.makers.len();
            self.recorded.by_digest.extend(record.digests().map(|digest| (digest, index)));
            self.recorded.makers.push(Maker::of(record));
        } else if record.exception.is_some() {
            self.current.insert(record.product(), record);
        }
    }

    pub fn finish(self) -> Recorded {
        let (mut recorded, mut records) = (self.recorded, Vec::from_iter(self.current));
        records.sort_unstable_by_key(|&(product, _)| product);
        for (_, record) in records {
            let index = recorded.makers.len();
            let object = record.output.iter().filter(|_| !record.phase.is_link());
            for stem in record.sources.iter().chain(object).filter_map(|path| stem(path.as_ref())) {
                recorded.by_stem.entry(stem).or_default().push(index);
            }
            if let Built::Images(images) = &record.built {
                let shape = |is_link| Shape { is_link, sass_gpus: gpus(images, Kind::Sass) };
                let compiled = record.sources.iter().map(|_| shape(false));
                for made in compiled.chain(record.phase.is_link().then(|| shape(true))) {
                    recorded.by_shape.entry(made).or_default().push(index);
                }
            }
            recorded.makers.push(Maker::of(record));
        }
        Recorded { has_journal: true, ..recorded }
    }
}

impl Maker {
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

    /// What is left to say of a unit that misses the policy, if the call has an excuse.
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

    /// An exception excuses only what its own policy asked for.
    fn lacks_what_was_never_asked(&self, unit: &Unit, policy: &Policy) -> Option<Problem> {
        let (asked_for, holds) = (self.asked_for.as_ref()?, unit.images());
        let is_held = |wanted: &Image| {
            let mut held = holds.iter().map(Image::lto_as_sass).filter(|held| held.kind == wanted.kind);
            held.any(|held| held.target == wanted.target || held.target.stands_in_for(wanted.target))
        };
        let missing =
            policy.images().to_vec().into_iter().filter(|wanted| !asked_for.contains(wanted) && !is_held(wanted));
        match missing.partition::<Images, _>(|image| image.is_sass()) {
            (missing, _) if !missing.is_empty() => {
                Some(Problem::MissingSass { missing, holds, has_ptx_for_them: false })
            }
            (_, ptx) => (!ptx.is_empty() && unit.role != Role::DeviceLink).then_some(Problem::MissingPtx(ptx)),
        }
    }

    /// Whether the unit is what the record says was built, so that an old journal excuses nothing new.
    fn could_have_made(&self, unit: &Unit) -> bool {
        let Built::Images(built) = &self.built else { return true };
        let holds = unit.images();
        gpus(&holds, Kind::Sass) == gpus(built, Kind::Sass)
            && gpus(&holds, Kind::Ptx).is_subset(&gpus(built, Kind::Ptx))
    }
}

/// How many nameless units of each shape have been excused in one file.
pub(super) type Excused = HashMap<Shape, usize>;

impl Recorded {
    pub fn has_digests(&self) -> bool {
        !self.by_digest.is_empty()
    }

    pub(super) fn has_journal(&self) -> bool {
        self.has_journal
    }

    pub(super) fn by_digest(&self, unit: &Unit) -> Option<&Maker> {
        Some(&self.makers[*self.by_digest.get(&unit.digest?)?])
    }

    /// What the shim saw this unit lose on a GPU, which the unit alone may not show.
    pub(super) fn loss(&self, unit: &Unit, gpu: Target) -> Option<&LostCode> {
        let digest = Record::digest_text(unit.digest?);
        let is_this = |lost: &&LostCode| lost.gpu.target == gpu && lost.unit.as_ref().is_none_or(|own| *own == digest);
        self.by_digest(unit)?.losses.iter().find(is_this)
    }

    /// Returns true if the shim has checked the unit, and the policy cost it nothing.
    pub(super) fn lost_nothing(&self, unit: &Unit) -> bool {
        self.by_digest(unit)
            .is_some_and(|maker| matches!(maker.check, Some(CheckResult::Clean | CheckResult::Repaired)))
    }

    /// Returns what only the journal can tell of a unit: the lines that it lost, and that it was not checked.
    pub(super) fn unseen_problems(&self, unit: &Unit, gpus: &[Target]) -> Vec<Problem> {
        let mut problems = Vec::new();
        for &gpu in gpus {
            if let Some(line) = self.loss(unit, gpu).and_then(|lost| lost.line.clone()) {
                problems.push(Problem::LostLines { gpu, line });
            }
        }
        if self.by_digest(unit).is_some_and(|maker| maker.is_unchecked) {
            problems.push(Problem::Unchecked);
        }
        problems
    }

    pub(super) fn by_name(&self, unit: &Unit, source: &Path) -> Option<&Maker> {
        let mut makers = self.by_stem.get(&stem(source)?)?.iter().map(|&index| &self.makers[index]);
        let is_same_file =
            |maker: &Maker| !source.is_absolute() || maker.sources.iter().any(|own| source == own.as_str());
        makers.find(|maker| maker.could_have_made(unit) && is_same_file(maker))
    }

    /// A compile made one unit, so each record excuses only one.
    pub(super) fn by_targets(&self, unit: &Unit, excused: &mut Excused) -> Option<&Maker> {
        let shape = Shape { is_link: unit.role == Role::DeviceLink, sass_gpus: gpus(&unit.images(), Kind::Sass) };
        let makers = self.by_shape.get(&shape)?;
        let used = excused.entry(shape).or_default();
        let maker = Some(&self.makers[*makers.get(*used)?]).filter(|maker| maker.could_have_made(unit))?;
        *used += 1;
        Some(maker)
    }
}

/// Returns the finding for a journal whose first damaged line is `line`.
pub fn damaged_journal(path: &str, line: usize, strictness: Strictness) -> Finding {
    Problem::DamagedJournal(line).finding(vec![Place { file: path.into(), ..Place::default() }], strictness)
}

/// `k` of `k.cu`, `k.o` and `k.cu.o`.
fn stem(path: &Path) -> Option<OsString> {
    Some(path.file_prefix()?.into())
}

fn gpus(images: &[Image], kind: Kind) -> BTreeSet<u16> {
    images
        .iter()
        .map(|image| image.lto_as_sass())
        .filter(|image| image.kind == kind)
        .map(|image| image.target.number)
        .collect()
}
