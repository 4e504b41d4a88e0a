//! From a path to the binaries in it: directories, archives, packages and container images.

pub mod binary;
pub mod container_image;
pub mod format;
pub mod layers;
pub mod package;
pub mod unpack;
pub mod walk;
