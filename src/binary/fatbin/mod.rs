//! The containers that hold several images: fatbins, and those of clang.

pub mod container;
pub mod headers;
pub mod offload;
pub mod opening;
