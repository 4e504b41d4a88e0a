//! Whether a file, or several, run on one GPU: a cell of `audit`'s table.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Serialize;

use super::Provenance;
use super::runs::{LoadFailure, LoadOutcome, Loading, Machine, Obstacle};
use crate::arch::{Kind, Target};
use crate::binary::{Binary, Role, Unit};

/// How well a file runs on a GPU. The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Support {
    No,
    /// A library, a symbol or a symbol version that it needs is not there.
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
    /// The number of units that count against the GPU.
    pub failing_units: usize,
    /// The number of units that load, but whose kernels are all empty on this GPU.
    pub empty_units: usize,
    /// The most serious reason for the outcome, and whose code it concerns.
    #[serde(skip)]
    pub obstacle: Option<(Obstacle, Provenance)>,
}

impl Cell {
    /// Returns `None` for a file without kernels.
    pub fn of(binary: &Binary, machine: Machine) -> Option<Self> {
        let loadings: Vec<_> = machine.load(binary).collect();
        let file = FileKind::of(&loadings);
        let units: Vec<_> = loadings.iter().map(|loading| (file.support_of(loading), loading)).collect();
        let worst = units.iter().map(|&(support, _)| support).min()?;
        let no_kernel_works = loadings.iter().all(|loading| loading.outcome() == LoadOutcome::Fails);
        let failing: Vec<_> =
            units.iter().filter(|&&(support, _)| support == Support::Partly).map(|&(_, loading)| loading).collect();
        let empty = loadings
            .iter()
            .filter(|loading| matches!(loading.obstacle, Some(Obstacle::EmptyHere | Obstacle::EmptyEverywhere)));
        Some(Self {
            outcome: if no_kernel_works { Support::No } else { worst },
            units: units.len(),
            failing_units: failing.len(),
            empty_units: empty.count(),
            obstacle: most_serious(failing.iter().filter_map(|loading| Some((loading.obstacle?, loading.provenance)))),
        })
    }

    /// Returns the cell for a file that the loader refuses. If it has no code for the GPU either, that is what the cell says.
    pub fn lacking(self, failure: &'static LoadFailure) -> Self {
        if self.outcome == Support::No {
            return self;
        }
        let obstacle = Some((Obstacle::DoesNotLoad(failure), Provenance { toolkit: None, is_nvidias: false }));
        Self { outcome: Support::Lacks, failing_units: self.units, obstacle, ..self }
    }

    /// Returns the cell of a row that holds the files of both cells.
    pub fn with(self, other: Self) -> Self {
        let only_one_is_no = (self.outcome == Support::No) != (other.outcome == Support::No);
        Self {
            outcome: if only_one_is_no { Support::Partly } else { self.outcome.min(other.outcome) },
            units: self.units + other.units,
            failing_units: self.failing_units + other.failing_units,
            empty_units: self.empty_units + other.empty_units,
            obstacle: most_serious(self.obstacle.into_iter().chain(other.obstacle)),
        }
    }
}

/// Of equal obstacles, it returns the one whose toolkit is known best.
fn most_serious(obstacles: impl Iterator<Item = (Obstacle, Provenance)>) -> Option<(Obstacle, Provenance)> {
    obstacles.min_by_key(|&(obstacle, provenance)| (obstacle, Reverse(provenance)))
}

/// What kind of file this is for one GPU. That decides how much a unit without code for the GPU matters.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FileKind {
    /// No unit is sure to run.
    Doubtful,
    /// No unit has SASS for the GPU.
    Compiled,
    Ordinary,
    /// It is a library that has separate kernels for each GPU, and chooses among them at run time.
    PicksItsKernels,
}

impl FileKind {
    /// Classifies a file by how the best of its units loads on a GPU.
    fn of(loadings: &[Loading]) -> Self {
        match loadings.iter().map(Loading::outcome).max() {
            Some(LoadOutcome::Runs) if picks_its_kernels(loadings) => Self::PicksItsKernels,
            Some(LoadOutcome::Runs) => Self::Ordinary,
            Some(LoadOutcome::Jit) => Self::Compiled,
            _ => Self::Doubtful,
        }
    }

    /// Returns what one unit counts as. The file's cell is the worst of these.
    fn support_of(self, loading: &Loading) -> Support {
        if self == Self::Doubtful {
            return Support::Partly;
        }
        // The program itself decides whether to load such a unit, so it need not suit this GPU.
        let is_optional = self == Self::PicksItsKernels || loading.provenance.is_nvidias || !is_ordinary(loading.unit);
        match loading.obstacle {
            None if loading.outcome() == LoadOutcome::Runs => Support::Runs,
            None if self == Self::Compiled || !is_optional => Support::Jit,
            None => Support::Selects,
            // The source knows this GPU, and has left those kernels out on purpose.
            Some(Obstacle::EmptyHere) => Support::Runs,
            Some(Obstacle::EmptyEverywhere) if is_optional => Support::Runs,
            Some(Obstacle::DriverTooOldForSass(_)) if is_in_data(loading.unit) => Support::Selects,
            Some(Obstacle::NoImage | Obstacle::Doubtful) if is_optional => Support::Selects,
            Some(Obstacle::DriverTooOldForPtx(_) | Obstacle::DriverTooOldForTileIr(_)) if is_optional => {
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

/// Returns true if a file looks like a library that picks its kernels by GPU.
///
/// In such a library, no GPU has code in every unit, and one unit has SASS for all the GPUs. A build with one stray
/// object fails one of these two tests.
fn picks_its_kernels(loadings: &[Loading]) -> bool {
    let units: Vec<_> = loadings.iter().map(|loading| loading.unit).filter(|unit| is_ordinary(unit)).collect();
    let gpus: BTreeSet<_> = units.iter().flat_map(|unit| unit.targets(&[Kind::Sass])).map(Target::gpu).collect();
    let some_gpu_has_all = gpus.iter().any(|&gpu| units.iter().all(|unit| unit.picked(gpu).is_some()));
    !some_gpu_has_all && units.iter().any(|unit| gpus.iter().all(|&gpu| has_sass_for(unit, gpu)))
}

fn has_sass_for(unit: &Unit, gpu: Target) -> bool {
    unit.picked(gpu).is_some_and(|stored| stored.image.is_sass())
}
