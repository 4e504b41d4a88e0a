//! What a toolkit needs in order to work on this machine. `--nvcc=auto` finds these, and an installed shim keeps them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Supplements {
    pub host: HostSetup,
    /// What to put in `CXX`, because PyTorch refuses the compiler that it would find.
    pub cxx_for_pytorch: Option<PathBuf>,
    /// The toolkit has been completed. The host compiler and the loader are to find all of it with no flag.
    pub is_completed: bool,
    /// The directories of PyTorch's libraries, each with `include` and `lib`. Those win over the toolkit's own.
    pub pytorch_roots: Vec<PathBuf>,
    /// Directories of the same kind, for what is still missing.
    pub library_roots: Vec<PathBuf>,
}

/// How nvcc gets on with this machine's compilers and C library.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostSetup {
    /// A value for `-ccbin` that works, for calls whose own compiler does not.
    pub compiler: Option<PathBuf>,
    /// What is wrong with the one that a call gets if it names none.
    pub defect_of_default: Option<HostDefect>,
    /// A directory of headers that go in front of the C library's.
    pub header_directory: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostDefect {
    /// nvcc cannot read its standard library under `-std=c++11`.
    FailsUnderCpp11,
    Fails,
}

impl Supplements {
    pub fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        self.pytorch_roots.iter().chain(&self.library_roots)
    }

    /// Returns the programs and directories that must stay for as long as these supplements are in use.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.host.compiler.iter().chain(&self.cxx_for_pytorch).chain(self.roots())
    }
}
