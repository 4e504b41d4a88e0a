//! The judgement: units, GPUs, a policy and its exceptions go in; findings and predictions come out. No I/O.

mod cell;
mod criteria;
mod exceptions;
mod finding;
mod judge;
mod kept_paths;
mod kernels;
mod links;
mod losses;
mod origin;
mod problem;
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
pub use losses::{idle_kernels, lost_function, lost_in_link, lost_kernels};
pub use origin::Origin;
pub use problem::Strictness;
pub use recorded::{Recorded, Recording, damaged_journal};
pub use runs::{Machine, Obstacle, Outcome, Prediction};
