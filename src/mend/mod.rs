//! Old sources: turning the remedies for a failed compile or link into the arguments of the next try.

mod mending;
mod template_kernels;

pub use mending::{FailedCall, Mending, is_made_by_run};
