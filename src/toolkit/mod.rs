//! The real nvcc: locating it, asking it, its layout, the GPUs that it can see, and `--nvcc=auto`.

pub mod auto;
mod gpus;
mod headers;
mod host_compilers;
mod layout;
mod locate;
mod marker;
mod nvcc;
mod places;
mod python;
mod pytorch;
mod supplements;

pub use gpus::{DEVICE_QUERY, NVIDIA_SMI, NoGpu, has_driver, installed_driver, visible_gpus};
pub use headers::Headers;
pub use host_compilers::HostCompiler;
pub use layout::{
    DRIVER_LIBRARIES, DriverLibrary, driver_stubs, file_in_mirror, is_cuda_library, links_for_mirror,
    nvidia_layout_root, own_cuda_home,
};
pub use locate::{
    ANY, AUTO, CCACHE_EXTRA_FILES, FindError, behind_a_shim, find, first_on_path, in_python_packages, installed,
    is_cache, is_real_nvcc, leading_elsewhere, resolved, versioned_toolkits,
};
pub use marker::is_shim;
pub use nvcc::{AskError, Nvcc};
pub use places::{Place, PlaceKind, is_named_nvcc, words_of_command};
pub use python::PythonPath;
pub use pytorch::PyTorch;
pub use supplements::{HostDefect, HostSetup, Supplements};
