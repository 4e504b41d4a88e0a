//! What the readers return: files, their units, and the kernels of each image.

pub mod body;
pub mod code;
pub mod depth;
pub mod dynamic;
pub mod location;
pub mod unit;
