//! Doing what glibc's loader would do with a file, without running anything.
//!
//! A `place` finds libraries, `closure` gathers those of one file, and `judge` checks their symbols and versions.

mod closure;
mod disk;
mod failure;
mod image;
mod judge;
mod libstdcxx;
mod place;

pub use disk::Disk;
pub use image::ContainerImage;
pub use judge::{Loadability, loadability_of_each};
pub use libstdcxx::newer_libstdcxx;
pub use place::{Loaded, Place};
