//! Finding an nvcc that meets the demands, or fetching one.

use std::cmp::Reverse;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::choice::Demands;
use super::clients::{self, Client};
use super::error::AutoError;
use super::order::{Order, Versions};
use crate::arch::{Driver, Release, Version};
use crate::os::{self, Environment, list_directory};
use crate::store::{Fetched, StoreError};
use crate::text::joined;
use crate::toolkit::{self, Nvcc, PythonPath};

/// Looks at the build's own toolkit, then at the installed ones, and then at those fetched earlier.
pub fn find_or_fetch(
    demands: &Demands,
    store: &Fetched,
    python: &PythonPath,
    environment: &Environment,
) -> Result<Nvcc, AutoError> {
    let mut installed = toolkit::installed(environment);
    installed.extend(toolkit::in_python_packages(python, environment));
    // An activated shim directory hides the build's own toolkit.
    if let Some(hidden) = toolkit::behind_a_shim(environment) {
        installed.insert(0, hidden);
    }
    let mut fitting =
        installed.into_iter().filter(|nvcc| nvcc.release(environment).is_ok_and(|release| demands.are_met_by(release)));
    let is_preferred = |nvcc: &Nvcc| nvcc.version(environment).ok() == demands.preferred_version();
    let best = match fitting.next() {
        Some(first) if demands.preferred_version().is_none() || is_preferred(&first) => Some(first),
        first => fitting.find(is_preferred).or(first),
    };
    match best.or_else(|| fetched_earlier(demands, store)) {
        Some(nvcc) => Ok(nvcc),
        None => fetch(demands, store, environment),
    }
}

/// Takes PyTorch's version, or else the newest of the oldest major version. It goes by their names and runs none, as
/// that would make it look used.
fn fetched_earlier(demands: &Demands, store: &Fetched) -> Option<Nvcc> {
    let parts = store.parts().into_iter();
    let toolkits = parts.filter_map(|part| Some((Version::parse(part.name.strip_prefix("cuda-")?)?, part.root)));
    let fitting = toolkits.filter(|&(version, _)| demands.are_met_by(&Release::new(version, Vec::new())));
    let (_, root) = fitting
        .min_by_key(|&(version, _)| (Some(version) != demands.preferred_version(), version.0, Reverse(version.1)))?;
    Some(Nvcc::new(root.join("bin/nvcc"), false))
}

/// Fetches the oldest major version that fits and that a client here can get. It tries PyTorch's minor version first.
fn fetch(demands: &Demands, store: &Fetched, environment: &Environment) -> Result<Nvcc, AutoError> {
    let majors = demands.fetchable_versions()?;
    let has_client = |versions: &&Versions| Client::that_can_fetch(&Order::Compiler(**versions), environment).is_ok();
    let versions = *majors.iter().find(has_client).unwrap_or(&majors[majors.len() - 1]);
    let clients = Client::that_can_fetch(&Order::Compiler(versions), environment)?;
    let lock = store.lock()?;
    // Another run may have fetched one while this one waited for the lock.
    if let Some(nvcc) = fetched_earlier(demands, store) {
        return Ok(nvcc);
    }
    let preferred = demands.preferred_version().filter(|version| (versions.oldest..=versions.newest).contains(version));
    let mut ranges = Vec::from_iter(preferred.map(|version| Versions { oldest: version, newest: version }));
    ranges.push(versions);
    ranges.dedup();
    let orders: Vec<_> = ranges.into_iter().map(Order::Compiler).collect();
    let separator = if demands.0.is_empty() { "" } else { ": " };
    let why = format!("no toolkit here fits{separator}{}", joined(&demands.0, ", "));
    let fetched = clients::fetch(&lock, &clients, &orders, &why, environment)?;
    add_nvidias_names(&fetched.root)?;
    let version = Nvcc::new(fetched.root.join("bin/nvcc"), false).version(environment)?;
    let root = fetched.publish(&format!("cuda-{version}"))?;
    os::say(format_args!(
        "fetched cuda-{version}. What it builds needs driver {} or later.",
        Driver::for_sass(version.0)
    ));
    Ok(Nvcc::new(root.join("bin/nvcc"), false))
}

/// In conda's layout, CMake takes `targets/x86_64-linux` for the toolkit's root. Projects append `lib64` or
/// `targets/x86_64-linux` to that root, as in NVIDIA's layout, so both must lead somewhere.
fn add_nvidias_names(prefix: &Path) -> Result<(), AutoError> {
    for root in list_directory(&prefix.join("targets")) {
        for (name, target) in [("lib64", "lib"), ("targets", "..")] {
            let link = root.join(name);
            if !link.exists() {
                symlink(target, &link).map_err(StoreError::cannot("write to", &link))?;
            }
        }
    }
    Ok(())
}
