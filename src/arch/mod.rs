//! Targets, their spellings, what runs where, and the drivers that toolkits need.

mod driver;
mod image;
mod images;
pub mod list;
mod release;
mod spelling;
mod target;

pub use driver::Driver;
pub use image::{Image, Kind, pick};
pub use images::{Built, Images};
pub use release::{Release, Version};
pub use target::{Suffix, Target, ascending, dotted};
