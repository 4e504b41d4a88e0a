//! `--nvcc=auto`: taking the first toolkit that fits, fetching one if there is none, and making it work on this machine.

mod choice;
mod clients;
mod error;
mod host;

use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::Path;

pub use error::AutoError;
pub use host::{host_compilers, trial_program};

use self::choice::{Demand, Demands};
use self::clients::{Client, Order};
use crate::arch::{Driver, Target, Version, VersionPin};
use crate::os::{self, Environment};
use crate::store::{DataDirectory, Fetched, StoreError};
use crate::text::joined;
use crate::toolkit::{self, Nvcc, PyTorch, PythonPath};

/// What the user's settings ask of a toolkit.
pub struct Requirements<'a> {
    pub targets: Vec<Target>,
    pub cuda_version: Option<VersionPin>,
    pub min_driver: Option<Driver>,
    pub host_compiler: Option<&'a OsStr>,
}

/// Returns a compiler that fits the requirements and the machine, with the supplements that it needs there.
pub fn choose(requirements: &Requirements, python: &PythonPath, environment: &Environment) -> Result<Nvcc, AutoError> {
    let pytorch = PyTorch::find(python);
    let demands = demands(requirements, pytorch.as_ref());
    let data = DataDirectory::locate(environment)?;
    let store = Fetched(&data);
    let mut nvcc = match first_that_fits(&demands, &store, python, environment) {
        Some(nvcc) => nvcc,
        None => fetch(&demands, &store, environment)?,
    };
    nvcc.supplements = host::supplements(&nvcc, requirements.host_compiler, &store, environment)?;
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

/// Looks at the build's own toolkit, then at the installed ones, and then at those fetched earlier.
fn first_that_fits(demands: &Demands, store: &Fetched, python: &PythonPath, environment: &Environment) -> Option<Nvcc> {
    let own = Vec::from_iter(toolkit::find(None, String::new, environment).ok());
    best_of(own, demands, environment)
        .or_else(|| {
            let mut installed = toolkit::installed(environment);
            installed.extend(toolkit::in_python_packages(python, environment));
            best_of(installed, demands, environment)
        })
        .or_else(|| best_of(fetched_compilers(store), demands, environment))
}

/// Returns the first of `compilers` that meets the demands. One of the preferred version, which is PyTorch's, comes
/// first.
fn best_of(mut compilers: Vec<Nvcc>, demands: &Demands, environment: &Environment) -> Option<Nvcc> {
    compilers.retain(|nvcc| nvcc.release(environment).is_ok_and(|release| demands.are_met_by(release)));
    compilers.into_iter().min_by_key(|nvcc| nvcc.version(environment).ok() != demands.preferred_version())
}

/// Fetches a toolkit that meets the demands. It tries the preferred version first, and then any that fits.
fn fetch(demands: &Demands, store: &Fetched, environment: &Environment) -> Result<Nvcc, AutoError> {
    let versions = demands.fetchable_versions()?;
    let lock = store.lock()?;
    // Another run may have fetched one while this one waited for the lock.
    if let Some(nvcc) = best_of(fetched_compilers(store), demands, environment) {
        return Ok(nvcc);
    }
    let mut choices: Vec<&[Version]> = Vec::new();
    if let Some(index) = versions.iter().position(|&version| Some(version) == demands.preferred_version()) {
        choices.push(&versions[index..=index]);
    }
    if versions.len() > choices.len() {
        choices.push(&versions);
    }
    let orders: Vec<_> = choices.into_iter().map(|versions| Order::Compiler(versions.to_vec())).collect();
    let clients = Client::that_can_fetch(&orders[orders.len() - 1], environment)?;
    let why = joined(demands.0.iter(), ", ");
    os::say(format_args!(
        "no toolkit here fits{}{why}. Fetching one. {}",
        if why.is_empty() { "" } else { ": " },
        clients::LICENCE
    ));
    let fetched = clients::fetch(&lock, &clients, &orders, environment)?;
    add_nvidias_names(&fetched.root)?;
    let version = Nvcc::new(fetched.root.join("bin/nvcc"), false).version(environment)?;
    Ok(Nvcc::new(fetched.publish(&format!("cuda-{version}"))?.join("bin/nvcc"), false))
}

/// Returns the toolkits that were fetched earlier, the newest first.
fn fetched_compilers(store: &Fetched) -> Vec<Nvcc> {
    let toolkits = store.parts().into_iter().rev().filter(|part| part.name.starts_with("cuda-"));
    toolkits.map(|part| Nvcc::new(part.root.join("bin/nvcc"), false)).collect()
}

/// In conda's layout, CMake takes `targets/x86_64-linux` for the toolkit's root. Projects append `lib64` or
/// `targets/x86_64-linux` to that root, as in NVIDIA's layout, so both must lead somewhere.
fn add_nvidias_names(prefix: &Path) -> Result<(), AutoError> {
    for root in crate::os::list_directory(&prefix.join("targets")) {
        for (name, target) in [("lib64", "lib"), ("targets", "..")] {
            let link = root.join(name);
            if !link.exists() {
                symlink(target, &link).map_err(StoreError::cannot("write to", &link))?;
            }
        }
    }
    Ok(())
}
