//! Small questions about the file system.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// Returns the paths in a directory, sorted. A directory that cannot be read counts as empty.
pub fn list_directory(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Returns the bytes that a file or a directory takes. It follows no link.
pub fn size_on_disk(path: &Path) -> u64 {
    let files = WalkDir::new(path).into_iter().flatten();
    files.filter_map(|file| file.path().symlink_metadata().ok()).map(|file| file.blocks() * 512).sum()
}
