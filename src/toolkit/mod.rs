//! The real nvcc: finding it, asking it, and the GPUs that it can see.

pub mod directory;
mod find;
mod gpus;
mod headers;
mod layout;
mod marker;
mod nvcc;
pub mod preload;

pub use find::{ANY, CCACHE_EXTRA_FILES, FindError, find, has_profile, is_cache};
pub use gpus::{DEVICE_QUERY, NVIDIA_SMI, NoGpu, installed_driver, visible_gpus};
pub use headers::Headers;
pub use layout::{links_for_mirror, own_cuda_home};
pub use marker::is_shim;
pub use nvcc::{AskError, Nvcc};
