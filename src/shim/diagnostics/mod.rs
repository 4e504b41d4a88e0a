//! The last stage: what a call tells the user and the journal. Every sentence about a call is made here.

mod conclusion;
mod loss_remarks;
mod mending;
mod plan_remarks;
mod record;

pub use conclusion::Conclusion;
pub use loss_remarks::replayed_by_sccache;
pub use mending::{MendResult, tell_mending};
pub use plan_remarks::{CMAKE_ARCHITECTURES, warnings};
pub use record::{append, append_host_failure, append_to_runs, planned_record};
