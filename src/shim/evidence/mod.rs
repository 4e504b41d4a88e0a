//! The fourth stage: what the targets of an attempt have cost its sources, and whether a repair would restore that.

mod examiner;
mod files;
mod findings;
mod gpu_loss;
mod questions;
mod repair;
mod source;
mod units;

pub use examiner::Examiner;
pub use findings::{Evidence, GpuLoss, Loss, RepairObstacle, RepairOption, Standing, Unchecked};
pub use questions::{Questions, Trouble};
