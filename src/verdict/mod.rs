//! The judgement: units, a policy and its exceptions go in; findings come out. No I/O.

mod exceptions;
mod finding;
mod links;
mod runs;
mod targets;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

pub use finding::{Finding, Place, Severity};
pub use runs::{Outcome, Prediction, predict};

use self::exceptions::Exceptions;
use self::finding::Problem;
use crate::arch::{Image, Kind};
use crate::binary::{Binary, Form, Role, Unit};
use crate::journal::Record;
use crate::policy::{Policy, Settings};
use crate::toolkit::directory::RUN_DIRECTORIES;

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Strictness {
    /// Fail on surplus SASS, SASS from another virtual architecture, and specialised files that no rule or journal records
    #[arg(long)]
    pub strict: bool,
    /// Fail on surplus PTX
    #[arg(long)]
    pub strict_ptx: bool,
    /// Only warn of missing SASS where the unit has PTX that the GPU can compile
    #[arg(long)]
    pub accept_ptx_as_sass: bool,
    /// Only warn of missing PTX
    #[arg(long)]
    pub accept_missing_ptx: bool,
}

pub struct Criteria<'a> {
    pub settings: &'a Settings,
    pub policy: &'a Policy,
    pub strictness: Strictness,
    /// The journal's calls that did not get the policy.
    pub exceptions: Vec<&'a Record>,
    /// Where relative paths start.
    pub directory: &'a Path,
}

/// The findings for one file, and the number of units that it was judged on.
pub fn judge(binary: &Binary, criteria: &Criteria) -> (Vec<Finding>, usize) {
    let units = merged(binary);
    let mut problems: Vec<(Problem, Place)> = Vec::new();
    let mut exceptions = Exceptions::new(binary, criteria);
    let mut excused_kernels = HashSet::new();
    for unit in &units {
        let found = exceptions.apply(unit, |policy| targets::problems(unit, binary, policy));
        if found.iter().any(|problem| matches!(problem, Problem::Excepted { .. })) && unit.role == Role::Relocatable {
            excused_kernels.extend(unit.stored.iter().flat_map(|stored| stored.kernels()));
        }
        let too_new = criteria.settings.min_driver.into_iter().flat_map(|driver| {
            let sass = unit
                .sass_driver()
                .filter(|&floor| !driver.meets(floor))
                .map(|needed| Problem::DriverTooOldForSass { needed, driver });
            sass.into_iter().chain(
                unit.jit_driver()
                    .filter(|&floor| !driver.meets(floor))
                    .map(|needed| Problem::DriverTooOldForPtx { needed, driver }),
            )
        });
        problems
            .extend(found.into_iter().chain(too_new).map(|problem| (problem, Place::of(binary, unit, unit.kernel()))));
    }
    problems.extend(links::problems(binary, &excused_kernels));
    problems.extend(gpus_left_out(binary, criteria.policy));
    let kept_paths = binary.runpaths.iter().filter(|path| path.contains(RUN_DIRECTORIES));
    problems.extend(kept_paths.map(|path| (Problem::RunDirectoryInRunpath(path.clone()), Place::whole(binary))));
    (problems.into_iter().map(|(problem, place)| problem.finding(place, criteria.strictness)).collect(), units.len())
}

/// The units to judge. A vendor's table may give each architecture a container of its own; those count as one.
fn merged(binary: &Binary) -> Vec<Unit> {
    let (mut units, mut by_kernels) = (Vec::<Unit>::new(), BTreeMap::new());
    for unit in binary.units.iter().filter(|unit| unit.counts()) {
        let kernels = unit
            .stored
            .iter()
            .map(|stored| stored.kernels())
            .find(|kernels| !kernels.is_empty())
            .filter(|_| unit.role == Role::Embedded);
        match kernels.map(|kernels| *by_kernels.entry(kernels).or_insert(units.len())) {
            Some(index) if index < units.len() => units[index].stored.extend(unit.stored.iter().cloned()),
            _ => units.push(unit.clone()),
        }
    }
    units
}

/// No exception covers a file that has nothing at all for a GPU of the policy.
fn gpus_left_out(binary: &Binary, policy: &Policy) -> Option<(Problem, Place)> {
    let with_kernels: Vec<_> = binary.units.iter().filter(|unit| unit.has_kernels() && binary.loads(unit)).collect();
    let usable = |unit: &&Unit| {
        unit.stored.iter().filter(|stored| !stored.lacks_kernels()).map(|stored| stored.image).collect::<Vec<Image>>()
    };
    let images: Vec<_> = with_kernels
        .iter()
        .flat_map(usable)
        .filter(|image| image.kind != Kind::Lto || binary.form != Form::Linked)
        .collect();
    let mut gpus: Vec<_> = policy
        .sass_targets()
        .iter()
        .map(|target| target.gpu())
        .filter(|&gpu| !images.iter().any(|image| image.runs_on(gpu)))
        .collect();
    gpus.dedup();
    let first = with_kernels.first().filter(|_| !gpus.is_empty())?;
    Some((Problem::NothingFor(gpus), Place::of(binary, first, first.kernel())))
}
