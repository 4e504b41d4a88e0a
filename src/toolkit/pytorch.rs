//! The PyTorch that a build would import.

use std::fs;
use std::path::{Path, PathBuf};

use super::{HostCompiler, Nvcc, Place, PythonPath};
use crate::arch::Version;
use crate::os::Environment;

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

    /// Returns the nvcc whose version it checks: that of `CUDA_HOME`, and only then the one on `PATH`.
    pub fn nvcc(environment: &Environment) -> Option<Nvcc> {
        let places = [Place::CUDA_HOME, Place::CUDA_PATH, Place::PATH, Place::DEFAULT];
        let path = places.iter().flat_map(|place| place.candidates(environment)).find(|path| path.is_file())?;
        Some(Nvcc::new(path.canonicalize().ok()?, false))
    }

    /// Returns the first GCC that it refuses with this toolkit, if it has a bound. That stands in a line such as
    /// `'12.8': ((6, 0, 0), (15, 0)),`.
    pub fn first_refused_gcc(&self, toolkit: Version) -> Option<Version> {
        let source = fs::read_to_string(self.packages.join("torch/utils/cpp_extension.py")).ok()?;
        let (_, rest) = source.split_once("\nCUDA_GCC_VERSIONS")?;
        let mut table = rest.lines().take_while(|line| !line.starts_with('}'));
        let key = toolkit.to_string();
        let row = table.find(|line| line.split(['\'', '"']).nth(1) == Some(&key))?;
        let mut numbers = row.rsplit_once('(')?.1.split([',', ')']).map(|number| number.trim().parse());
        Some(Version(numbers.next()?.ok()?, numbers.next()?.ok()?))
    }

    /// Returns the C++ compiler that it would take, if it refuses that with this toolkit.
    pub fn refused_cxx(&self, toolkit: Version, environment: &Environment) -> Option<HostCompiler> {
        let bound = self.first_refused_gcc(toolkit)?;
        let command = environment.get("CXX").unwrap_or("c++".as_ref());
        let compiler = HostCompiler::named(super::words_of_command(command).last()?, environment)?;
        if !compiler.is_clang() && compiler.version >= bound { Some(compiler) } else { None }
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
