//! What a toolkit needs in order to work on this machine. `--nvcc=auto` finds these, and an installed shim keeps them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Supplements {
    /// A host compiler that nvcc takes, for calls that name one which it refuses.
    pub host_compiler: Option<PathBuf>,
    /// nvcc refuses the one that it would find by itself, so calls that name none get `host_compiler` too.
    pub refuses_default_compiler: bool,
    /// A directory of headers that go in front of the C library's.
    pub header_directory: Option<PathBuf>,
    /// Directories with `include` and `lib`, for the libraries that the toolkit lacks.
    pub library_roots: Vec<PathBuf>,
}
