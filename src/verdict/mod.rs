//! Judging binaries. Units, GPUs, a policy and its exceptions go in, and findings and predictions come out.
//!
//! Only `kept_paths` reads files.

mod cell;
mod criteria;
mod exceptions;
mod finding;
mod judge;
mod kept_paths;
mod kernels;
mod links;
mod losses;
mod problem;
mod provenance;
mod recorded;
mod runs;
mod targets;
#[cfg(test)]
mod tests;

pub use cell::{Cell, Support};
pub use criteria::Criteria;
pub use finding::{Finding, Place, Severity};
pub use judge::judge;
pub use kept_paths::in_build_files;
pub use kernels::{OnGpu, State};
pub use losses::{idle_kernels, lost_in_link, lost_kernels};
pub use problem::Strictness;
pub use provenance::Provenance;
pub use recorded::{Recorded, Recording, damaged_journal};
pub use runs::{LoadFailure, LoadOutcome, Machine, Obstacle, Prediction};
