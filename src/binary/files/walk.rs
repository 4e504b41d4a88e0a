//! Listing the files under the paths that the user named.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use super::layers::is_layout;
use crate::binary::{BinaryError, Reached};

/// Returns each real file under `paths` once, in a stable order, and the errors for what could not be listed.
///
/// A link to a directory is followed only if the user named it. A named container image counts as one file.
pub fn files_under(
    paths: &[PathBuf],
    is_ignored: impl Fn(&Path) -> bool + Sync,
) -> (Vec<(PathBuf, Reached)>, Vec<BinaryError>) {
    let (read_whole, walked): (Vec<_>, Vec<_>) =
        paths.iter().partition(|path| is_layout(path) || is_pipe_or_device(path));
    let (mut entries, mut errors) = (Vec::new(), Vec::new());
    for path in walked {
        if let Err(cause) = path.metadata() {
            errors.push(BinaryError::new(path.clone().into(), cause));
            continue;
        }
        let walk = WalkDir::new(path).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.path_is_symlink() || !is_ignored(entry.path())) {
            match entry {
                Ok(entry) => entries.push(entry),
                Err(error) => {
                    let location = error.path().unwrap_or(path).to_owned().into();
                    errors.push(BinaryError::new(location, std::io::Error::from(error)));
                }
            }
        }
    }
    let listed = entries.into_par_iter().filter_map(|entry| ListedFile::of(entry, &is_ignored)).collect();
    let mut files = each_once(listed);
    files.extend(read_whole.into_iter().map(|path| (path.clone(), Reached::Named)));
    (files, errors)
}

/// The walk would skip such a file in silence, so it is left to the reader, which refuses it.
fn is_pipe_or_device(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir())
}

struct ListedFile {
    entry: DirEntry,
    /// The device and the inode, unless they could not be read.
    identity: Option<(u64, u64)>,
}

impl ListedFile {
    /// Returns `None` for what is no regular file, and for a link that dangles or is ignored.
    fn of(entry: DirEntry, is_ignored: impl Fn(&Path) -> bool) -> Option<Self> {
        if entry.path_is_symlink() && (is_ignored(entry.path()) || is_ignored(&entry.path().canonicalize().ok()?)) {
            return None;
        }
        match entry.path().metadata() {
            Ok(file) if file.is_file() => Some(Self { entry, identity: Some((file.dev(), file.ino())) }),
            Ok(_) => None,
            // The error will come up again, and be reported, when the file is read.
            Err(_) => Some(Self { entry, identity: None }),
        }
    }
}

/// Keeps one name of each file. It prefers the file's own name to that of a link.
fn each_once(files: Vec<ListedFile>) -> Vec<(PathBuf, Reached)> {
    let under_own_name: HashSet<_> =
        files.iter().filter(|file| !file.entry.path_is_symlink()).map(|file| file.identity).collect();
    let named: HashSet<_> = files.iter().filter(|file| file.entry.depth() == 0).map(|file| file.identity).collect();
    let mut seen = HashSet::new();
    let mut kept = Vec::new();
    for ListedFile { entry, identity } in files {
        let has_better_name = entry.path_is_symlink() && under_own_name.contains(&identity);
        if identity.is_none() || (!has_better_name && seen.insert(identity)) {
            kept.push((entry.into_path(), if named.contains(&identity) { Reached::Named } else { Reached::Inside }));
        }
    }
    kept
}
