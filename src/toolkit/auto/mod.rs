//! `--nvcc=auto`: taking the first toolkit that fits, fetching one if there is none, completing it, and making it work
//! on this machine.

mod choice;
mod clients;
mod compiler;
mod conda;
mod error;
mod host;
mod libraries;
mod order;
mod process;
mod pypi;
mod stubs;
mod trial;

use std::ffi::OsStr;

pub use error::AutoError;
pub use libraries::complete;
pub use trial::TRIAL_PROGRAM;

use self::choice::{Demand, Demands};
use self::host::HostSearch;
use crate::arch::{Driver, LibraryList, Target, VersionPin};
use crate::os::Environment;
use crate::store::{DataDirectory, Fetched};
use crate::toolkit::{self, Nvcc, PyTorch, PythonPath};

/// What the user's settings ask of a toolkit.
pub struct Requirements<'a> {
    pub targets: Vec<Target>,
    pub cuda_version: Option<VersionPin>,
    pub libraries: LibraryList,
    pub min_driver: Option<Driver>,
    pub host_compiler: Option<&'a OsStr>,
}

/// Returns a compiler that fits the requirements and the machine, with the supplements that it needs there.
pub fn choose(requirements: &Requirements, python: &PythonPath, environment: &Environment) -> Result<Nvcc, AutoError> {
    let pytorch = PyTorch::find(python);
    let data = DataDirectory::locate(environment)?;
    let store = Fetched(&data);
    let mut nvcc = compiler::find_or_fetch(&demands(requirements, pytorch.as_ref()), &store, python, environment)?;
    complete(&mut nvcc, &requirements.libraries, python, environment)?;
    let search = HostSearch { nvcc: &nvcc, pytorch: pytorch.as_ref(), store: &store, environment };
    let (host, cxx_for_pytorch) = (search.setup(requirements.host_compiler)?, search.cxx_for_pytorch()?);
    nvcc.supplements.host = host;
    nvcc.supplements.cxx_for_pytorch = cxx_for_pytorch;
    Ok(nvcc)
}

/// Collects what a toolkit must meet: the policy's targets, the settings, PyTorch's CUDA and this machine's driver.
fn demands(requirements: &Requirements, pytorch: Option<&PyTorch>) -> Demands {
    let targets = &requirements.targets;
    let mut demands: Vec<_> = targets.iter().copied().map(Demand::Builds).collect();
    demands.extend(requirements.cuda_version.map(Demand::Version));
    demands.extend(requirements.min_driver.map(Demand::MinDriver));
    demands.extend(pytorch.and_then(|pytorch| pytorch.cuda).map(Demand::PyTorch));
    // A build machine's driver matters only if the result is to run there.
    let present = toolkit::visible_gpus(None).unwrap_or_default();
    if present.iter().any(|&gpu| targets.iter().any(|target| target.sass_runs_on(gpu))) {
        demands.extend(toolkit::installed_driver().map(Demand::Driver));
    }
    Demands(demands)
}
