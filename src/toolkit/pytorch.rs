//! The PyTorch that a build would import.

use std::fs;
use std::path::{Path, PathBuf};

use super::PythonPath;
use crate::arch::Version;

#[derive(Debug, PartialEq, Eq)]
pub struct PyTorch {
    pub version: Version,
    pub is_for_cpu_alone: bool,
    /// The CUDA that it was built with.
    pub cuda: Option<Version>,
    /// The directory that it is installed in.
    pub packages: PathBuf,
}

impl PyTorch {
    pub fn find(python: &PythonPath) -> Option<Self> {
        python.0.iter().find_map(|directory| Self::at(directory))
    }

    /// Returns true if it refuses to build extensions with this toolkit.
    pub fn refuses(&self, toolkit: Version) -> bool {
        self.cuda.is_some_and(|own| own.0 != toolkit.0)
    }

    /// Reads the version of the PyTorch in a `site-packages` directory, and which CUDA it was built for, without
    /// importing it, which takes seconds.
    fn at(packages: &Path) -> Option<Self> {
        let release = crate::os::list_directory(packages).into_iter().find_map(|entry| {
            let name = entry.file_name()?.to_str()?.strip_prefix("torch-")?;
            name.strip_suffix(".dist-info").or(name.strip_suffix(".egg-info")).map(String::from)
        })?;
        let mut numbers = release.split(|character: char| !character.is_ascii_digit()).map(str::parse);
        let version = Version(numbers.next()?.ok()?, numbers.next()?.ok()?);
        // The line is `cuda: Optional[str] = '13.0'`, or ends in `None`.
        let build = fs::read_to_string(packages.join("torch/version.py")).unwrap_or_default();
        let cuda = build.lines().find(|line| line.starts_with("cuda")).and_then(|line| line.rsplit_once("= "));
        let cuda = cuda.map(|(_, value)| value.trim().trim_matches(['\'', '"']));
        Some(Self {
            version,
            is_for_cpu_alone: release.contains("+cpu") || cuda == Some("None"),
            cuda: cuda.and_then(Version::parse),
            packages: packages.into(),
        })
    }
}
