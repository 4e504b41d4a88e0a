//! The record of each call: written, read and summed.

mod build;
mod closing;
mod costs;
mod failure;
mod file;
mod line;
mod record;
mod remedies;
mod rules;
mod run_journal;
mod summary;
#[cfg(test)]
mod tests;

pub use build::Build;
pub use closing::MAX_LINES;
pub use costs::Costs;
pub use failure::Failure;
pub use file::{IfMissing, JournalError, append, create, read};
pub use line::{Event, HostFailure, Line, Mended, Notice};
pub use record::{CheckResult, Cost, LostCode, Record};
pub use remedies::Remedies;
pub use run_journal::RunJournal;
