//! Small questions about the file system.

use std::fs;
use std::path::{Path, PathBuf};

/// Returns the paths in a directory, sorted. A directory that cannot be read counts as empty.
pub fn list_directory(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
