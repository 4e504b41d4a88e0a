//! The record of each call: written, read and summed.

mod file;
mod record;
mod summary;

pub use file::{Journal, append};
pub use record::Record;
pub use summary::Summary;
