//! Whether a file, or several, run on one GPU: a cell of `audit`'s table.

use std::collections::BTreeSet;

use serde::Serialize;

use super::runs::{Loading, Machine, Obstacle, Outcome};
use crate::arch::{Kind, Target};
use crate::binary::{Binary, Role, Unit};

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Support {
    No,
    Partly,
    Jit,
    Selects,
    Runs,
}

#[derive(Clone, Debug, Serialize)]
pub struct Cell {
    pub outcome: Support,
    pub units: usize,
    /// Those that count against the GPU.
    pub failing_units: usize,
    /// Those that load, with every kernel empty here.
    pub empty_units: usize,
    /// The gravest reason behind `no` or `partly`.
    #[serde(skip)]
    pub obstacle: Option<Obstacle>,
}

impl Cell {
    /// None for a file without kernels.
    pub fn of(binary: &Binary, machine: Machine) -> Option<Self> {
        let loadings: Vec<_> = machine.load(binary).collect();
        let has_sass = loadings.iter().any(|loading| loading.outcome() == Outcome::Runs);
        let selects = has_sass && picks_its_kernels(&loadings);
        // The program itself decides whether to load these.
        let is_optional = |loading: &Loading| selects || !is_ordinary(loading.unit);
        let counts_against = |loading: &&Loading| match loading.obstacle {
            None | Some(Obstacle::EmptyHere) => false,
            Some(Obstacle::DriverLacksGpu(_) | Obstacle::LostInLink) => true,
            Some(Obstacle::DriverTooOldForSass(_)) => !is_in_data(loading.unit),
            Some(_) => !is_optional(loading),
        };
        let nothing_works = loadings.iter().all(|loading| loading.outcome() == Outcome::Fails);
        let nothing_is_sure = loadings.iter().all(|loading| loading.obstacle.is_some());
        let failing: Vec<_> = loadings.iter().filter(|loading| nothing_is_sure || counts_against(loading)).collect();
        let needs_jit = |loading: &Loading| loading.outcome() == Outcome::Jit && !(has_sass && is_optional(loading));
        let is_empty =
            |loading: &&Loading| matches!(loading.obstacle, Some(Obstacle::EmptyHere | Obstacle::EmptyEverywhere));
        let is_passed_by = |loading: &Loading| loading.outcome() != Outcome::Runs && !is_empty(&loading);
        let outcome = if nothing_works {
            Support::No
        } else if !failing.is_empty() {
            Support::Partly
        } else if loadings.iter().any(needs_jit) {
            Support::Jit
        } else if loadings.iter().any(is_passed_by) {
            Support::Selects
        } else {
            Support::Runs
        };
        (!loadings.is_empty()).then(|| Self {
            outcome,
            units: loadings.len(),
            failing_units: failing.len(),
            empty_units: loadings.iter().filter(is_empty).count(),
            obstacle: failing.iter().filter_map(|loading| loading.obstacle).min(),
        })
    }

    /// The cell of a row that holds both.
    pub fn with(self, other: Self) -> Self {
        let is_no = |cell: &Self| cell.outcome == Support::No;
        Self {
            outcome: if is_no(&self) == is_no(&other) { self.outcome.min(other.outcome) } else { Support::Partly },
            units: self.units + other.units,
            failing_units: self.failing_units + other.failing_units,
            empty_units: self.empty_units + other.empty_units,
            obstacle: self.obstacle.into_iter().chain(other.obstacle).min(),
        }
    }
}

fn is_in_data(unit: &Unit) -> bool {
    matches!(unit.role, Role::Embedded | Role::Bare)
}

fn is_ordinary(unit: &Unit) -> bool {
    !is_in_data(unit) && !unit.is_specialised()
}

/// A library that picks kernels by GPU has no GPU with code in every unit, and one unit with SASS for all that any has.
/// A build with one stray object fails one of the two tests.
fn picks_its_kernels(loadings: &[Loading]) -> bool {
    let units = || loadings.iter().map(|loading| loading.unit).filter(|unit| is_ordinary(unit));
    let gpus: BTreeSet<_> = units().flat_map(|unit| unit.targets(&[Kind::Sass])).map(Target::gpu).collect();
    let has_sass = |unit: &Unit, gpu| unit.picked(gpu).is_some_and(|stored| stored.image.is_sass());
    let some_gpu_has_all = gpus.iter().any(|&gpu| units().all(|unit| unit.picked(gpu).is_some()));
    !some_gpu_has_all && units().any(|unit| gpus.iter().all(|&gpu| has_sass(unit, gpu)))
}
