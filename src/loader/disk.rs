//! A virtual or conda environment on this machine.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::env::split_paths;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::{DirEntry, WalkDir};

use super::place::{Loaded, Place, is_package_directory};
use crate::binary::{BinaryError, Dynamic, read_dynamic_file};
use crate::os::{Environment, as_path};

const LOADERS_CACHE: &str = "/etc/ld.so.cache";

pub struct Disk {
    root: PathBuf,
    python_path: Vec<PathBuf>,
    library_path: Vec<PathBuf>,
    loaders_cache: Vec<u8>,
    /// The paths of its shared libraries, by file name.
    listing: OnceCell<BTreeMap<String, Vec<PathBuf>>>,
    /// By real path.
    opened: RefCell<HashMap<PathBuf, Option<Arc<Dynamic>>>>,
    errors: RefCell<Vec<BinaryError>>,
}

impl Disk {
    pub fn new(root: &Path, environment: &Environment) -> Self {
        let directories = |name| {
            let listed = environment.get(name).into_iter().flat_map(split_paths);
            listed.filter(|directory| directory.is_absolute()).collect()
        };
        Self {
            root: root.into(),
            python_path: directories("PYTHONPATH"),
            library_path: directories("LD_LIBRARY_PATH"),
            loaders_cache: std::fs::read(LOADERS_CACHE).unwrap_or_default(),
            listing: OnceCell::new(),
            opened: RefCell::default(),
            errors: RefCell::default(),
        }
    }

    /// Returns the virtual or conda environment that a file lies in, or else its directory of Python packages.
    pub fn root_of(file: &Path) -> Option<&Path> {
        let prefix = file.ancestors().find(|directory| is_prefix(directory));
        prefix.or_else(|| file.ancestors().find(|directory| is_package_directory(directory)))
    }

    /// Returns the errors of the files that could not be read since the last call.
    pub fn take_errors(&self) -> Vec<BinaryError> {
        self.errors.take()
    }

    fn listing(&self) -> &BTreeMap<String, Vec<PathBuf>> {
        self.listing.get_or_init(|| {
            let mut listing: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for top in [&self.root].into_iter().chain(&self.python_path) {
                for entry in WalkDir::new(top).into_iter().filter_entry(may_hold_libraries).flatten() {
                    if let Some(name) = entry.file_name().to_str().filter(|name| name.contains(".so")) {
                        listing.entry(name.into()).or_default().push(entry.into_path());
                    }
                }
            }
            listing.values_mut().for_each(|paths| paths.sort());
            listing
        })
    }

    fn paths_named(&self, name: &str) -> impl Iterator<Item = &PathBuf> {
        self.listing().get(name).into_iter().flatten()
    }
}

fn is_prefix(directory: &Path) -> bool {
    directory.join("pyvenv.cfg").exists() || directory.join("conda-meta").exists()
}

/// A stub has a library's name and no code, and a sysroot is only for linking. conda keeps its cache and its other
/// environments inside the first one.
fn may_hold_libraries(entry: &DirEntry) -> bool {
    let is_any_of = |names: &[&str]| names.iter().any(|name| entry.file_name() == *name);
    let is_condas_own = entry.depth() == 1 && is_any_of(&["pkgs", "envs"]);
    !is_condas_own && !is_any_of(&["stubs", "sysroot", "__pycache__", "include"])
}

impl Place for Disk {
    fn open(&self, path: &Path) -> Option<Loaded> {
        if !path.is_file() {
            return None;
        }
        let mut opened = self.opened.borrow_mut();
        let dynamic = opened.entry(path.canonicalize().ok()?).or_insert_with(|| {
            read_dynamic_file(path).map_err(|error| self.errors.borrow_mut().push(error)).ok()?.map(Arc::new)
        });
        Some(Loaded { path: path.into(), dynamic: dynamic.clone()? })
    }

    fn open_program(&self, path: &Path) -> Option<Loaded> {
        self.open(&path.canonicalize().ok()?)
    }

    fn library_path(&self) -> &[PathBuf] {
        &self.library_path
    }

    fn system_libraries(&self, name: &str) -> Vec<Loaded> {
        // The cache holds each library's path as a C string.
        let cache = &self.loaders_cache;
        let ending = format!("/{name}\0");
        let cached = memchr::memmem::find_iter(cache, &ending).map(|at| {
            let start = memchr::memrchr(0, &cache[..at]).map_or(0, |zero| zero + 1);
            as_path(&cache[start..at]).join(name)
        });
        let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
        let defaults = [&multiarch, "/usr/lib64", "/usr/lib"].map(|directory| Path::new(directory).join(name));
        cached.chain(defaults).filter_map(|path| self.open(&path)).collect()
    }

    fn rivals(&self, name: &str) -> Vec<Loaded> {
        let own_libraries = self.root.join("lib");
        let may_be_loaded =
            |path: &&PathBuf| path.parent() == Some(&own_libraries) || path.ancestors().any(is_package_directory);
        self.paths_named(name).filter(may_be_loaded).filter_map(|path| self.open(path)).collect()
    }

    fn copies(&self, name: &str) -> Vec<Loaded> {
        self.paths_named(name).filter_map(|path| self.open(path)).collect()
    }

    fn libraries(&self) -> Vec<Loaded> {
        self.listing().values().flatten().filter_map(|path| self.open(path)).collect()
    }

    fn is_self_contained(&self) -> bool {
        let options = std::fs::read_to_string(self.root.join("pyvenv.cfg")).unwrap_or_default();
        is_prefix(&self.root) && !options.contains("include-system-site-packages = true")
    }
}
