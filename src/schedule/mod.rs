//! `threads=auto`: sharing the machine's memory and cores among all of one user's compiles.

mod allowance;
mod cores;
mod jobserver;
mod memory;
mod shared_directory;

pub use cores::{CoreShare, Jobserver};
pub use memory::{Concurrency, Ledger};
