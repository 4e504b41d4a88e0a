//! The record of each call: written, read and summed.

mod build;
mod closing;
mod file;
mod paths;
mod record;
mod remark;
mod rules;
pub mod runs;
mod summary;
#[cfg(test)]
mod tests;

pub use build::Build;
pub use file::{IfMissing, JournalError, append, read};
pub use record::{FALLBACK_REASON, Record};
pub use remark::{Remark, Topic};
