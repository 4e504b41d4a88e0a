//! The fourth stage: what the targets of an attempt have cost its sources, and whether a repair would restore that.

mod examiner;
mod files;
mod findings;
mod gpu_loss;
mod queries;
mod repair;
mod source;
mod units;

pub use examiner::Examiner;
pub use findings::{Coverage, Evidence, GpuLoss, Loss, RepairObstacle, RepairOption, Unchecked};
pub use queries::{MachineFailure, Queries};
