//! The record of each call: written, read and summed.

mod build;
mod file;
mod paths;
mod record;
mod rules;
mod summary;
#[cfg(test)]
mod tests;

pub use build::Build;
pub use file::{JournalError, append, read};
pub use record::Record;
