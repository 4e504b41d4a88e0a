//! The table of places where nvcc may be. The search for it, activation and `doctor` all read this one.

use std::env::split_paths;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::os::{Environment, as_path};

/// A place where builds look for nvcc.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place {
    /// The name of a variable, or a fixed path.
    pub name: &'static str,
    pub kind: PlaceKind,
    /// nvcc-shim itself takes the real nvcc from here.
    pub is_searched: bool,
    /// `run` and `env` point it at the shim.
    pub is_redirected: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PlaceKind {
    /// A variable with directories of programs.
    SearchPath,
    /// A variable with a command. That is nvcc, perhaps with a wrapper in front or flags behind.
    Command,
    /// A variable with a toolkit's directory, or a list of those.
    Root,
    /// A toolkit's directory.
    FixedRoot,
}

impl Place {
    pub const PATH: Self = Self::new("PATH", PlaceKind::SearchPath).searched().redirected();
    pub const CUDACXX: Self = Self::new("CUDACXX", PlaceKind::Command).redirected();
    pub const CUDA_NVCC_EXECUTABLE: Self = Self::new("CUDA_NVCC_EXECUTABLE", PlaceKind::Command).redirected();
    pub const NVCC: Self = Self::new("NVCC", PlaceKind::Command).redirected();
    pub const PYTORCH_NVCC: Self = Self::new("PYTORCH_NVCC", PlaceKind::Command).redirected();
    pub const CUDA_HOME: Self = Self::new("CUDA_HOME", PlaceKind::Root).searched().redirected();
    pub const CUDA_PATH: Self = Self::new("CUDA_PATH", PlaceKind::Root).searched().redirected();
    pub const CMAKE_PREFIX_PATH: Self = Self::new("CMAKE_PREFIX_PATH", PlaceKind::Root);
    pub const DEFAULT: Self = Self::new("/usr/local/cuda", PlaceKind::FixedRoot).searched();

    /// In the order in which they are searched.
    pub const ALL: &[Self] = &[
        Self::PATH,
        Self::CUDACXX,
        Self::CUDA_NVCC_EXECUTABLE,
        Self::NVCC,
        Self::PYTORCH_NVCC,
        Self::CUDA_HOME,
        Self::CUDA_PATH,
        Self::new("CUDAPATH", PlaceKind::Root).redirected(),
        Self::new("CUDA_ROOT", PlaceKind::Root).redirected(),
        Self::new("CUDAToolkit_ROOT", PlaceKind::Root),
        Self::new("CUDA_TOOLKIT_ROOT_DIR", PlaceKind::Root),
        Self::CMAKE_PREFIX_PATH,
        Self::DEFAULT,
        Self::new("/opt/cuda", PlaceKind::FixedRoot).searched(),
    ];

    const fn new(name: &'static str, kind: PlaceKind) -> Self {
        Self { name, kind, is_searched: false, is_redirected: false }
    }

    const fn searched(self) -> Self {
        Self { is_searched: true, ..self }
    }

    const fn redirected(self) -> Self {
        Self { is_redirected: true, ..self }
    }

    /// Returns the variables of one kind that activation sets.
    pub fn redirected_variables(kind: PlaceKind) -> impl Iterator<Item = &'static str> {
        Self::ALL.iter().filter(move |place| place.is_redirected && place.kind == kind).map(|place| place.name)
    }

    /// Returns the paths at which this place would have an nvcc. They need not exist.
    pub fn candidates(self, environment: &Environment) -> Vec<PathBuf> {
        let value = environment.get(self.name).into_iter();
        match self.kind {
            PlaceKind::SearchPath => value.flat_map(split_paths).map(|directory| directory.join("nvcc")).collect(),
            PlaceKind::Command => {
                let programs = value
                    .flat_map(words_of_command)
                    .flat_map(|word| which::which_in(word, environment.get("PATH"), "."));
                programs.filter(|program| is_named_nvcc(program)).collect()
            }
            PlaceKind::Root => {
                let roots = value.flat_map(split_paths).filter(|root| !root.as_os_str().is_empty());
                roots.map(|root| root.join("bin/nvcc")).collect()
            }
            PlaceKind::FixedRoot => vec![Path::new(self.name).join("bin/nvcc")],
        }
    }
}

/// Returns true for `nvcc`, and for a name such as `nvcc-12.9`.
pub fn is_named_nvcc(program: &Path) -> bool {
    program.file_name().is_some_and(|name| name.as_bytes().starts_with(b"nvcc"))
}

/// Splits a command at spaces, unless the whole of it is the path of a file.
pub fn words_of_command(command: &OsStr) -> Vec<&Path> {
    let whole = Path::new(command);
    if whole.exists() { vec![whole] } else { command.as_bytes().split(|&byte| byte == b' ').map(as_path).collect() }
}
