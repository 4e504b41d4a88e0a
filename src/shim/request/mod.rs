//! The first stage: what a call asks for, and the settings under which it runs.

mod additions;
mod call;
mod context;
mod error;
pub mod link_inputs;
mod pipes;
mod probes;

pub use additions::option_for_driver_stubs;
pub use call::{Call, run_journals};
pub use context::{Context, Route};
pub use error::ShimError;
pub use pipes::make_pipes_rereadable;
pub use probes::QueriedGpus;
