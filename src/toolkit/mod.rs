//! The real nvcc: finding it, asking it, and the GPUs that it can see.

pub mod auto;
mod find;
mod gpus;
mod headers;
mod layout;
mod marker;
mod nvcc;
pub mod python;
mod pytorch;
mod supplements;

pub use find::{
    ANY, AUTO, CCACHE_EXTRA_FILES, FindError, find, has_profile, in_python_packages, installed, is_cache,
    is_toolkits_nvcc,
};
pub use gpus::{DEVICE_QUERY, NVIDIA_SMI, NoGpu, has_driver, installed_driver, visible_gpus};
pub use headers::Headers;
pub use layout::{driver_stubs, is_cuda_library, links_for_mirror, nvidia_layout_root, own_cuda_home};
pub use marker::is_shim;
pub use nvcc::{AskError, Nvcc};
pub use pytorch::PyTorch;
pub use supplements::Supplements;
