//! cuBLAS and the like, for a toolkit that lacks them.
//!
//! All of them come to a gigabyte, so only those are fetched that the project is seen to use.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use memchr::memmem::Finder;
use walkdir::{DirEntry, WalkDir};

use super::clients::{self, Client, Order};
use super::error::AutoError;
use crate::arch::{LIBRARIES, Library, Version};
use crate::journal::{self, RunJournal};
use crate::os::{self, Environment};
use crate::store::{CacheEntry, CacheKey, DataDirectory, Fetched};
use crate::toolkit::{self, Nvcc, PyTorch, python};

const PROJECT_FILES: &str = "{*.{cu,cuh,c,cc,cpp,cxx,h,hpp,cmake,mk},CMakeLists.txt,[Mm]akefile,meson.build}";
/// The search gives up after this many directory entries, as the working directory may be a whole home.
const MOST_ENTRIES: usize = 50_000;
const LARGEST_FILE: u64 = 1 << 20;

/// The build that a toolkit is chosen for.
#[derive(Clone, Copy, Default)]
pub struct BuildCommand<'a> {
    /// The program that its command runs.
    pub program: Option<&'a Path>,
    pub arguments: &'a [OsString],
}

/// Returns the directories that give the toolkit its missing libraries.
pub fn roots(
    nvcc: &Nvcc,
    version: Version,
    pytorch: Option<&PyTorch>,
    build: BuildCommand,
    store: &Fetched,
    environment: &Environment,
) -> Result<Vec<PathBuf>, AutoError> {
    let own = toolkit::links_for_mirror(nvcc, environment);
    let mut missing: Vec<&Library> = LIBRARIES.iter().collect();
    missing.retain(|library| !own.keys().any(|place| Path::new("include").join(library.headers[0]).starts_with(place)));

    // PyTorch's come first, as those are the ones that it loads. The rest of its wheels hold what these depend on.
    let mut roots =
        pytorch.map_or(Vec::new(), |pytorch| python::nvidia_directories(std::slice::from_ref(&pytorch.packages)));
    if !missing.iter().any(|library| is_in(&roots, library)) {
        roots.clear();
    }
    missing.retain(|library| !is_in(&roots, library));
    if missing.is_empty() {
        return Ok(roots);
    }
    let used = used_by(build, environment)?;
    missing.retain(|library| used.contains(library.name));
    if !missing.iter().all(|library| is_in(&fetched_for(version, store), library)) {
        fetch(&missing, version, store, environment)?;
    }
    let fetched = fetched_for(version, store).into_iter();
    roots.extend(fetched.filter(|root| missing.iter().any(|library| is_in(std::slice::from_ref(root), library))));
    Ok(roots)
}

fn is_in(roots: &[PathBuf], library: &Library) -> bool {
    roots.iter().any(|root| root.join("include").join(library.headers[0]).exists())
}

/// Returns the directories of the libraries that were fetched for this CUDA version.
fn fetched_for(version: Version, store: &Fetched) -> Vec<PathBuf> {
    let ending = format!("-for-cuda-{version}");
    store.parts().into_iter().filter(|part| part.name.ends_with(&ending)).map(|part| part.root).collect()
}

/// Fetches those of the `wanted` libraries that no earlier run has fetched for this CUDA version.
fn fetch(
    wanted: &[&'static Library],
    version: Version,
    store: &Fetched,
    environment: &Environment,
) -> Result<(), AutoError> {
    let lock = store.lock()?;
    let present = fetched_for(version, store);
    let missing: Vec<_> = wanted.iter().copied().filter(|library| !is_in(&present, library)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let name = format!("{}-for-cuda-{version}", crate::text::joined(missing.iter().map(|library| library.name), "+"));
    let order = Order::Libraries(missing, version);
    let clients = match Client::that_can_fetch(&order, environment) {
        Ok(clients) => clients,
        // A project may mention a library that this build does without.
        Err(error) => {
            os::warn(format_args!("the project may need a library that the toolkit lacks, but {error}"));
            return Ok(());
        }
    };
    os::say(format_args!("the project uses libraries that the toolkit lacks. Fetching {order}. {}", clients::LICENCE));
    clients::fetch(&lock, &clients, &[order], environment)?.publish(&name)?;
    Ok(())
}

/// Returns the names of the libraries that the project's files mention, or that the last run failed for.
fn used_by(build: BuildCommand, environment: &Environment) -> Result<BTreeSet<String>, AutoError> {
    if build.program.is_none() {
        // `install` and `doctor` have no project to search.
        return Ok(BTreeSet::new());
    }
    let directory = std::env::current_dir().unwrap_or_default();
    let mut places = vec![directory.clone()];
    let named = build.arguments.iter().flat_map(std::fs::canonicalize);
    places.extend(named.filter(|path| !path.starts_with(&directory) && path.parent().is_some()));
    let mut key = CacheKey::default();
    key.add_each("project", &places);
    let data = DataDirectory::locate(environment)?;
    let cached = CacheEntry::new(&data, key);
    let known: Option<BTreeSet<String>> = cached.read();
    let mut used = known.clone().unwrap_or_else(|| mentioned_under(&places));

    let last_run = RunJournal::latest(environment).and_then(|path| missing_library_error(&path));
    if let Some(error) = last_run {
        // The project may have changed, or have fetched more sources, since it was searched.
        used.extend(mentioned_under(&places));
        used.extend(crate::causes::missing_library(&error).map(|library| library.name.into()));
    }
    if known.as_ref() != Some(&used) {
        cached.write(&used);
    }
    Ok(used)
}

/// Returns the error of a run that failed for want of a library. A large journal is parsed only if it names that cause
/// at all.
fn missing_library_error(journal: &Path) -> Option<String> {
    memchr::memmem::find(&std::fs::read(journal).ok()?, b"\"missing-library\"")?;
    journal::Build::read(journal).ok()?.failure()?.error
}

/// Returns the CUDA libraries that the sources and build files under `places` mention.
fn mentioned_under(places: &[PathBuf]) -> BTreeSet<String> {
    let mut finders = Vec::new();
    for library in LIBRARIES {
        finders.extend(library.mentions().iter().map(|text| (library.name, Finder::new(text).into_owned())));
    }
    let entries =
        places.iter().flat_map(|place| WalkDir::new(place).into_iter().filter_entry(is_projects).take(MOST_ENTRIES));
    let mut names = BTreeSet::new();
    for file in entries.flatten().filter(is_source_or_build_file) {
        let text = std::fs::read(file.path()).unwrap_or_default();
        names.extend(
            finders.iter().filter(|(_, finder)| finder.find(&text).is_some()).map(|&(name, _)| name.to_owned()),
        );
    }
    names
}

/// Returns true if the entry is the project's own. Hidden directories and installed packages hold other people's code.
fn is_projects(entry: &DirEntry) -> bool {
    let name = entry.file_name().as_encoded_bytes();
    let is_environment = entry.file_type().is_dir() && entry.path().join("conda-meta").exists();
    entry.depth() == 0 || !(name.starts_with(b".") || name == b"site-packages" || is_environment)
}

fn is_source_or_build_file(entry: &DirEntry) -> bool {
    fast_glob::glob_match(PROJECT_FILES, entry.file_name().as_encoded_bytes())
        && entry.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE)
}
