//! What the search for libraries needs to know of an environment or a container image.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::binary::Dynamic;

/// A program or a shared library, under the path by which the loader came to it.
#[derive(Clone)]
pub struct Loaded {
    pub path: PathBuf,
    pub dynamic: Arc<Dynamic>,
}

pub trait Place {
    fn open(&self, path: &Path) -> Option<Loaded>;

    /// Like [`Self::open`], but a program's `$ORIGIN` is where it really lies, and not where a link to it does.
    fn open_program(&self, path: &Path) -> Option<Loaded> {
        self.open(path)
    }

    /// Returns the directories of `LD_LIBRARY_PATH`, as far as they are known.
    fn library_path(&self) -> &[PathBuf];

    /// Returns what the loader's cache and its default directories have under this name, in its order.
    fn system_libraries(&self, name: &str) -> Vec<Loaded>;

    /// Returns the libraries of this name that may be loaded in place of the one that the search finds. PyTorch and
    /// others load theirs by path, and a library that is loaded already always wins.
    fn rivals(&self, name: &str) -> Vec<Loaded>;

    /// Returns the libraries of this name, wherever they lie.
    fn copies(&self, name: &str) -> Vec<Loaded>;

    /// Returns every shared library that it holds.
    fn libraries(&self) -> Vec<Loaded>;

    /// Returns true if a program here gets no libraries from any place that is unknown.
    fn is_self_contained(&self) -> bool;
}

impl Loaded {
    pub fn name(&self) -> String {
        crate::text::shown(self.path.file_name().unwrap_or_default().as_encoded_bytes())
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.dynamic, &other.dynamic)
    }
}

pub fn is_package_directory(directory: &Path) -> bool {
    directory.ends_with("site-packages") || directory.ends_with("dist-packages")
}

/// Returns `PREFIX/bin/python3.12` for a file under `PREFIX/lib/python3.12/site-packages`.
pub fn interpreter_of(file: &Path) -> Option<PathBuf> {
    let versioned = file.ancestors().find(|directory| is_package_directory(directory))?.parent()?;
    Some(versioned.ancestors().nth(2)?.join("bin").join(versioned.file_name()?))
}
