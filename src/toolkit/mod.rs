//! The real nvcc: finding it, asking it, and the GPUs that it can see.

mod find;
mod gpus;
mod layout;
mod marker;
mod nvcc;

pub use find::{FindError, REAL_NVCC_LINK, find};
pub use gpus::{NoGpu, visible_gpus};
pub use layout::links_for_mirror;
pub use marker::is_shim;
pub use nvcc::{AskError, Nvcc, VISITED_VARIABLE};
