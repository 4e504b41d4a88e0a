//! Whether a file, or several, run on one GPU: a cell of `audit`'s table.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Serialize;

use super::Origin;
use super::runs::{Loading, Machine, Obstacle, Outcome};
use crate::arch::{Kind, Target};
use crate::binary::{Binary, Role, Unit};

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Support {
    No,
    /// A CUDA library that it needs is not there.
    Lacks,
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
    /// The gravest reason behind `no` or `partly`, and whose code it concerns.
    #[serde(skip)]
    pub obstacle: Option<(Obstacle, Origin)>,
}

impl Cell {
    /// None for a file without kernels.
    pub fn of(binary: &Binary, machine: Machine) -> Option<Self> {
        let loadings: Vec<_> = machine.load(binary).collect();
        let file = File::of(&loadings);
        let units: Vec<_> = loadings.iter().map(|loading| (file.support_of(loading), loading)).collect();
        let worst = units.iter().map(|&(support, _)| support).min()?;
        let no_kernel_works = loadings.iter().all(|loading| loading.outcome() == Outcome::Fails);
        let failing = || units.iter().filter(|&&(support, _)| support == Support::Partly);
        let is_empty = |obstacle| matches!(obstacle, Some(Obstacle::EmptyHere | Obstacle::EmptyEverywhere));
        Some(Self {
            outcome: if no_kernel_works { Support::No } else { worst },
            units: units.len(),
            failing_units: failing().count(),
            empty_units: units.iter().filter(|(_, loading)| is_empty(loading.obstacle)).count(),
            obstacle: gravest(failing().filter_map(|(_, loading)| Some((loading.obstacle?, loading.origin)))),
        })
    }

    /// Returns the cell of a file that the loader would refuse. One that has no code for the GPU has a graver problem.
    pub fn lacking(self, library: &'static str) -> Self {
        if self.outcome == Support::No {
            return self;
        }
        let obstacle = Some((Obstacle::LacksLibrary(library), Origin { toolkit: None, is_nvidias: false }));
        Self { outcome: Support::Lacks, failing_units: self.units, obstacle, ..self }
    }

    /// The cell of a row that holds both.
    pub fn with(self, other: Self) -> Self {
        let is_no = |cell: &Self| cell.outcome == Support::No;
        Self {
            outcome: if is_no(&self) == is_no(&other) { self.outcome.min(other.outcome) } else { Support::Partly },
            units: self.units + other.units,
            failing_units: self.failing_units + other.failing_units,
            empty_units: self.empty_units + other.empty_units,
            obstacle: gravest(self.obstacle.into_iter().chain(other.obstacle)),
        }
    }
}

/// Of equal ones, that with the most said of its toolkit.
fn gravest(obstacles: impl Iterator<Item = (Obstacle, Origin)>) -> Option<(Obstacle, Origin)> {
    obstacles.min_by_key(|&(obstacle, origin)| (obstacle, Reverse(origin)))
}

/// How a file as a whole stands to one GPU, which decides what each of its units counts for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum File {
    /// No unit is sure to run.
    Doubtful,
    /// No unit has SASS for the GPU.
    Compiled,
    Ordinary,
    PicksItsKernels,
}

impl File {
    fn of(loadings: &[Loading]) -> Self {
        match loadings.iter().map(Loading::outcome).max() {
            Some(Outcome::Runs) if picks_its_kernels(loadings) => Self::PicksItsKernels,
            Some(Outcome::Runs) => Self::Ordinary,
            Some(Outcome::Jit) => Self::Compiled,
            _ => Self::Doubtful,
        }
    }

    /// One unit's row of the table in docs/verifying.md. The file's cell is the worst of its units'.
    fn support_of(self, loading: &Loading) -> Support {
        // The program itself decides whether to load these.
        let is_selected = self == Self::PicksItsKernels || loading.origin.is_nvidias || !is_ordinary(loading.unit);
        match loading.obstacle {
            _ if self == Self::Doubtful => Support::Partly,

            None if loading.outcome() == Outcome::Runs => Support::Runs,
            Some(Obstacle::EmptyHere) => Support::Runs,
            Some(Obstacle::EmptyEverywhere) if is_selected => Support::Runs,

            None if self == Self::Compiled || !is_selected => Support::Jit,

            None => Support::Selects,
            Some(Obstacle::DriverTooOldForSass(_)) if is_in_data(loading.unit) => Support::Selects,
            Some(Obstacle::NoImage | Obstacle::Doubtful | Obstacle::DriverTooOldForPtx(_)) if is_selected => {
                Support::Selects
            }

            Some(_) => Support::Partly,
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
