//! Completing a toolkit: with PyTorch's libraries, then with those fetched earlier, and then by fetching.

use std::path::{Path, PathBuf};

use super::clients::{self, Client};
use super::error::AutoError;
use super::order::{Order, Versions, names_of};
use super::stubs;
use crate::arch::{Library, LibraryGroup, LibraryList, Version};
use crate::os::{self, Environment, list_directory};
use crate::store::{DataDirectory, Fetched, Part};
use crate::toolkit::{self, Nvcc, PyTorch, PythonPath};

/// conda-forge has no libraries of their own before this.
const OLDEST_FETCHABLE: u16 = 12;

/// Adds to a toolkit's supplements whatever it lacks of `wanted`. What cannot be fetched is only a warning, since the
/// build may well do without it.
pub fn complete(
    nvcc: &mut Nvcc,
    wanted: &LibraryList,
    python: &PythonPath,
    environment: &Environment,
) -> Result<(), AutoError> {
    let (data, version) = (DataDirectory::locate(environment)?, nvcc.version(environment)?);
    let store = Fetched(&data);
    nvcc.supplements.is_completed = true;
    if PyTorch::find(python).is_some_and(|pytorch| pytorch.cuda.is_some() && !pytorch.refuses(version)) {
        nvcc.supplements.pytorch_roots = python.nvidia_directories();
    }
    let links = toolkit::links_for_mirror(nvcc, environment);
    let mut missing = wanted.for_toolkit(version);
    missing.retain(|library| library.marks.iter().all(|mark| toolkit::file_in_mirror(&links, mark).is_none()));

    // Each extra is an order of its own, so that one which cannot be had does not hold up the rest.
    let is_of_installer = |library: &Library| matches!(library.group, LibraryGroup::Essential | LibraryGroup::Standard);
    for group in missing.chunk_by(|one, other| is_of_installer(one) && is_of_installer(other)) {
        if let Err(error) = fetch(group, version, &store, environment) {
            os::warn(format_args!("the build goes on without some libraries: {error}"));
        }
    }
    let mut parts = parts_for(version, &store);
    for library in missing {
        if let Some(index) = parts.iter().position(|part| has_files_of(part, library)) {
            nvcc.supplements.library_roots.extend(roots_in(&parts.remove(index).root));
        }
    }
    let stubs = stubs::for_missing(nvcc, &data, environment)?;
    nvcc.supplements.library_roots.extend(stubs);
    Ok(())
}

/// Returns the directories that have `include`, `lib` or `bin`, in conda's layout or PyPI's.
fn roots_in(prefix: &Path) -> Vec<PathBuf> {
    let mut roots = ["targets", "nvidia"].map(|name| list_directory(&prefix.join(name))).concat();
    roots.push(prefix.into());
    roots.retain(|root| ["include", "lib", "bin"].iter().any(|name| root.join(name).is_dir()));
    roots
}

fn name_ending(version: Version) -> String {
    format!("-for-cuda-{version}")
}

fn parts_for(version: Version, store: &Fetched) -> Vec<Part> {
    store.parts().into_iter().filter(|part| part.name.ends_with(&name_ending(version))).collect()
}

fn has_files_of(part: &Part, library: &Library) -> bool {
    roots_in(&part.root).iter().any(|root| library.marks.iter().any(|mark| root.join(mark).exists()))
}

/// Returns the libraries that no earlier run has fetched, or has found that its registry lacks.
fn never_fetched(libraries: &[&'static Library], version: Version, store: &Fetched) -> Vec<&'static Library> {
    let parts = parts_for(version, store);
    let is_in = |part: &Part, library: &Library| {
        let mut items = part.name.trim_end_matches(&name_ending(version)).split('+');
        items.any(|item| library.answers_to(item)) || has_files_of(part, library)
    };
    libraries.iter().copied().filter(|library| !parts.iter().any(|part| is_in(part, library))).collect()
}

fn fetch(
    wanted: &[&'static Library],
    version: Version,
    store: &Fetched,
    environment: &Environment,
) -> Result<(), AutoError> {
    let missing = never_fetched(wanted, version, store);
    if missing.is_empty() {
        return Ok(());
    }
    if version.0 < OLDEST_FETCHABLE {
        return Err(AutoError::TooOldForLibraries { version, names: names_of(&missing, version).join(",") });
    }
    let up_to_toolkit = Versions { oldest: Version(version.0, 0), newest: version };
    let clients = Client::that_can_fetch(&Order::Libraries(missing, up_to_toolkit), environment)?;
    let lock = store.lock()?;
    // Another run may have fetched them while this one waited for the lock.
    let missing = never_fetched(wanted, version, store);
    if missing.is_empty() {
        return Ok(());
    }
    // A mirror may have no set for this toolkit. Those of a later minor version work with it too.
    let last = Version::known_toolkits().rfind(|known| known.0 == version.0).filter(|&last| last > version);
    let ranges = [up_to_toolkit].into_iter().chain(last.map(|newest| Versions { newest, ..up_to_toolkit }));
    let orders: Vec<_> = ranges.map(|versions| Order::Libraries(missing.clone(), versions)).collect();
    let fetched = clients::fetch(&lock, &clients, &orders, "the toolkit lacks them; --libraries chooses", environment)?;
    fetched.publish(&(names_of(&missing, version).join("+") + &name_ending(version)))?;
    Ok(())
}
