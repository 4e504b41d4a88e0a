//! What to fetch, and its packages. No I/O.

use std::env::consts::ARCH;
use std::fmt;

use crate::arch::{Library, LibraryGroup, LibraryList, Version};
use crate::text::joined;

/// PyPI has no nvcc before this.
const FIRST_NVCC_ON_PYPI: Version = Version(13, 0);
/// From conda-forge, for CUDA 12.9.
const COMPILER_MEGABYTES: u32 = 97;
const GCC_MEGABYTES: u32 = 168;

/// Some versions of one major version. A client takes the newest that it can get.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Versions {
    pub oldest: Version,
    pub newest: Version,
}

pub enum Order {
    Compiler(Versions),
    /// Exactly these, and nothing that they depend on, so that no package is fetched twice.
    Libraries(Vec<&'static Library>, Versions),
    /// A GCC of at most this major version.
    HostCompiler(u16),
}

impl Versions {
    /// Returns `>=12.0,<12.10`, which conda and pip both read.
    pub fn as_requirement(self) -> String {
        format!(">={},<{}", self.oldest, Version(self.newest.0, self.newest.1 + 1))
    }
}

impl Order {
    pub fn versions(&self) -> Option<Versions> {
        match self {
            Self::Compiler(versions) | Self::Libraries(_, versions) => Some(*versions),
            Self::HostCompiler(_) => None,
        }
    }

    pub fn megabytes(&self) -> u32 {
        match self {
            Self::Compiler(_) => COMPILER_MEGABYTES,
            Self::Libraries(libraries, _) => libraries.iter().map(|library| library.megabytes).sum(),
            Self::HostCompiler(_) => GCC_MEGABYTES,
        }
    }

    /// Returns the conda packages that fill this order, with their versions.
    pub fn conda_packages(&self) -> Vec<String> {
        let packages = match self {
            // The last has the stub of libcuda. The one without the platform's name is not there for every version.
            Self::Compiler(_) => {
                ["cuda-nvcc-impl", "cuda-cudart-dev", "cuda-cudart-static", "cuda-driver-dev_{platform}"]
                    .map(String::from)
                    .into()
            }
            Self::Libraries(libraries, _) => {
                libraries.iter().flat_map(|library| library.conda_packages).map(|&name| name.into()).collect()
            }
            Self::HostCompiler(major) => vec![format!("gxx_impl_{{platform}}<{}", major + 1)],
        };
        let platform = if ARCH == "x86_64" { "linux-64" } else { "linux-aarch64" };
        let version = self.versions().map(|versions| format!("cuda-version{}", versions.as_requirement()));
        version.into_iter().chain(packages.iter().map(|name| name.replace("{platform}", platform))).collect()
    }

    /// Returns the wheels that fill this order, without versions. There are none if PyPI cannot fill it.
    pub fn wheels(&self) -> Vec<String> {
        match self {
            Self::Compiler(versions) if versions.newest >= FIRST_NVCC_ON_PYPI => {
                ["nvidia-cuda-nvcc", "nvidia-cuda-runtime", "nvidia-cuda-cccl", "nvidia-cuda-crt", "nvidia-nvvm"]
                    .map(String::from)
                    .into()
            }
            Self::Libraries(libraries, versions) => {
                let wheels = libraries.iter().flat_map(|library| library.wheels);
                wheels.map(|name| name.replace("{major}", &versions.newest.0.to_string())).collect()
            }
            Self::Compiler(_) | Self::HostCompiler(_) => Vec::new(),
        }
    }
}

/// Returns the names of some libraries, with `standard` in place of its members if they are all there.
pub fn names_of(libraries: &[&Library], toolkit: Version) -> Vec<&'static str> {
    let mut standard = LibraryList::default().for_toolkit(toolkit);
    standard.retain(|library| library.group == LibraryGroup::Standard);
    let mut names: Vec<_> = libraries.iter().map(|library| library.name).collect();
    if standard.iter().all(|library| names.contains(&library.name)) {
        names.retain(|name| standard.iter().all(|library| library.name != *name));
        names.insert(0, "standard");
    }
    names
}

impl fmt::Display for Order {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Compiler(Versions { oldest, newest }) if oldest == newest => write!(formatter, "CUDA {newest}"),
            Self::Compiler(versions) => write!(formatter, "CUDA {}", versions.newest.0),
            Self::Libraries(libraries, Versions { newest, .. }) => {
                write!(formatter, "the libraries {} for CUDA {}", joined(names_of(libraries, *newest), ","), newest.0)
            }
            Self::HostCompiler(major) => write!(formatter, "GCC {major}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arch::{Driver, Target};
    use crate::causes::{Cause, Situation};
    use crate::toolkit::auto::choice::{Demand, Demands};

    /// Under test, the table of toolkits and that of causes each have one more row.
    #[test]
    fn an_invented_cuda_14_needs_only_its_row_and_its_causes() {
        let demands = |more| Demands(vec![Demand::Builds(Target::plain(90)), Demand::PyTorch(Version(14, 0)), more]);
        let driver = |text: &str| Demand::MinDriver(text.parse().unwrap());
        let order = Order::Compiler(demands(driver("700")).fetchable_versions().unwrap()[0]);
        assert_eq!(order.conda_packages()[0], "cuda-version>=14.0,<14.1");
        assert!(order.wheels().contains(&"nvidia-cuda-nvcc".into()));
        let conflict = demands(driver("620")).fetchable_versions().err().unwrap().to_string();
        assert!(conflict.contains("which needs CUDA 14.0, but min-driver is 620"), "{conflict}");
        assert_eq!(Driver::for_sass(Version(10, 0).toolkit_major()).to_string(), "700");

        let error = "k.cu(1): error: identifier \"cudaInvented\" is undefined";
        assert_eq!(Cause::of(error, Version(13, 5)), None);
        let advice =
            Cause::of(error, Version(14, 0)).unwrap().advice(Situation { error, ..Situation::default() }).unwrap();
        assert!(advice.contains("CUDA 14 removed") && advice.contains("--cuda-version=13"), "{advice}");
    }
}
