//! Checking that the CUDA libraries which a file needs are there.
//!
//! Only an environment or a container image is meant to hold them all. A library may lie anywhere in it, because PyTorch
//! and others load their libraries by path before they load the code that needs them.

use std::collections::{HashMap, HashSet};
use std::env::split_paths;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::binary::{Binary, Location};
use crate::os::Environment;
use crate::toolkit::is_cuda_library;

/// The CUDA libraries that one file needs, and the one that it is.
#[derive(Clone)]
pub struct Linkage {
    pub needs: Vec<String>,
    provides: Option<String>,
    runpaths: Vec<String>,
}

impl Linkage {
    /// Returns `None` for a file that neither needs nor is a CUDA library.
    pub fn of(binary: &Binary) -> Option<Self> {
        let needs: Vec<_> = binary.needed.iter().filter(|name| is_cuda_library(name)).cloned().collect();
        let provides = binary.soname.clone().filter(|name| is_cuda_library(name));
        if needs.is_empty() && provides.is_none() {
            return None;
        }
        Some(Self { needs, provides, runpaths: binary.runpaths.clone() })
    }
}

pub struct Libraries<'a> {
    environment: &'a Environment,
    /// The CUDA libraries in each container image, and in each environment that has been searched.
    held_by: HashMap<PathBuf, HashSet<String>>,
}

impl<'a> Libraries<'a> {
    pub fn new(environment: &'a Environment) -> Self {
        Self { environment, held_by: HashMap::new() }
    }

    pub fn add_to_image(&mut self, image: &Path, linkage: &Linkage) {
        self.held_by.entry(image.into()).or_default().extend(linkage.provides.clone());
    }

    pub fn missing_in_image<'l>(&self, image: &Path, linkage: &'l Linkage) -> Option<&'l String> {
        linkage.needs.iter().find(|name| !self.held_by.get(image).is_some_and(|held| held.contains(*name)))
    }

    /// Returns `None` too for a file that lies in no environment, or in a package that is not installed.
    pub fn missing_on_disk<'l>(&mut self, location: &Location, linkage: &'l Linkage) -> Option<&'l String> {
        if !location.members.is_empty() || linkage.needs.is_empty() {
            return None;
        }
        let file = std::path::absolute(&location.path).ok()?;
        let root = environment_of(&file)?;
        let held = self.held_by.entry(root.into()).or_insert_with(|| cuda_libraries_under(root));
        let mut elsewhere = linkage.needs.iter().filter(|name| !held.contains(*name));
        elsewhere.find(|name| !loader_finds(name, &file, linkage, self.environment))
    }
}

/// Returns the virtual or conda environment that a file lies in, or else its directory of Python packages.
fn environment_of(file: &Path) -> Option<&Path> {
    let prefix = file
        .ancestors()
        .find(|directory| directory.join("pyvenv.cfg").exists() || directory.join("conda-meta").exists());
    prefix.or_else(|| {
        file.ancestors().find(|directory| directory.ends_with("site-packages") || directory.ends_with("dist-packages"))
    })
}

/// Returns the names of the CUDA libraries in a directory tree. It skips stubs, which have a library's name and no code.
fn cuda_libraries_under(root: &Path) -> HashSet<String> {
    let entries = WalkDir::new(root).into_iter().filter_entry(|entry| entry.file_name() != "stubs").flatten();
    let libraries =
        entries.filter(|entry| entry.file_name().to_str().is_some_and(is_cuda_library) && entry.path().exists());
    libraries.map(|entry| entry.file_name().to_string_lossy().into()).collect()
}

/// Returns true if this machine's loader would find the library `name` for `file`.
fn loader_finds(name: &str, file: &Path, linkage: &Linkage, environment: &Environment) -> bool {
    let origin = file.with_file_name("").to_string_lossy().into_owned();
    let runpaths =
        linkage.runpaths.iter().map(|path| path.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin).into());
    let from_variable = environment.get("LD_LIBRARY_PATH").into_iter().flat_map(split_paths);
    let system =
        ["/usr/lib64".into(), "/usr/lib".into(), format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH).into()];
    let mut directories = runpaths.chain(from_variable).chain(system);
    // The cache holds each library's path as a C string.
    let cache = std::fs::read("/etc/ld.so.cache").unwrap_or_default();
    directories.any(|directory: PathBuf| directory.join(name).exists())
        || memchr::memmem::find(&cache, format!("/{name}\0").as_bytes()).is_some()
}
