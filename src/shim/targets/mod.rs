//! The second stage: how a planned call is handled, and which other targets it may come to need.

mod alternatives;
mod handling;

pub use alternatives::{fallbacks, possible_architectures, virtual_architectures};
pub use handling::{Handling, OnError, OnLoss, Style, would_compare};
