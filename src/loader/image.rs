//! The libraries of a container image. Its variables and its loader's cache are not read, so any library of the right name
//! may be the one that is loaded.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::place::{Loaded, Place};
use crate::binary::ImageEntry;
use crate::settings::absolute;

const MAX_LINKS: usize = 8;

#[derive(Default)]
pub struct ContainerImage {
    /// Each file, under its own name and under its soname.
    files: BTreeMap<String, Vec<Loaded>>,
    /// For the name of each symbolic link, the name that it leads to.
    links: HashMap<String, String>,
    /// `--ignore` may have hidden some of its libraries.
    pub is_read_in_part: bool,
}

impl ContainerImage {
    pub fn add(&mut self, path: &Path, entry: &ImageEntry) {
        if path.iter().any(|part| part == "stubs" || part == "sysroot") {
            return;
        }
        let path = Path::new("/").join(path);
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        match entry {
            ImageEntry::Link(target) if *target == name => {}
            ImageEntry::Link(target) => drop(self.links.insert(name, target.clone())),
            ImageEntry::File(dynamic) => {
                let soname = dynamic.soname.clone().filter(|soname| *soname != name);
                for name in [name].into_iter().chain(soname) {
                    self.files.entry(name).or_default().push(Loaded { path: path.clone(), dynamic: dynamic.clone() });
                }
            }
        }
    }
}

impl Place for ContainerImage {
    fn open(&self, path: &Path) -> Option<Loaded> {
        let path = absolute(Path::new("/"), path);
        self.copies(path.file_name()?.to_str()?).into_iter().find(|file| file.path.parent() == path.parent())
    }

    fn library_path(&self) -> &[PathBuf] {
        &[]
    }

    fn system_libraries(&self, _: &str) -> Vec<Loaded> {
        Vec::new()
    }

    fn rivals(&self, name: &str) -> Vec<Loaded> {
        let mut copies = self.copies(name);
        copies.retain(|file| file.path.ancestors().any(super::place::is_package_directory));
        copies
    }

    fn copies(&self, name: &str) -> Vec<Loaded> {
        let names = std::iter::successors(Some(name), |name| self.links.get(*name).map(String::as_str));
        names.take(MAX_LINKS).find_map(|name| self.files.get(name)).cloned().unwrap_or_default()
    }

    fn libraries(&self) -> Vec<Loaded> {
        self.files.values().flatten().cloned().collect()
    }

    /// An image without glibc only carries files, to be copied into another.
    fn is_self_contained(&self) -> bool {
        !self.is_read_in_part && self.files.contains_key("libc.so.6")
    }
}
