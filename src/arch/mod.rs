//! Targets, their spellings, what runs where, and the drivers that toolkits need.

mod compatibility;
mod driver;
mod gpus;
mod image;
mod images;
mod libraries;
mod library_list;
pub mod list;
mod products;
mod release;
mod spelling;
mod target;
mod toolkits;
mod version;

pub use driver::Driver;
pub use gpus::Gpu;
pub use image::{Image, Kind, pick};
pub use images::{Built, Images};
pub use libraries::{LIBRARIES, Library, LibraryGroup};
pub use library_list::LibraryList;
pub use release::{Release, needed_toolkit};
pub use target::{Suffix, Target, ascending, dotted};
pub use version::{Version, VersionPin};
