use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;

use super::image::is_layout;
use super::{BinaryError, Met};

/// Each real file under `paths` once, in a stable order, and what could not be listed.
/// A link to a directory is followed only where it was named. A container image that was named counts as a file.
pub fn files_under(
    paths: &[PathBuf],
    is_ignored: impl Fn(&Path) -> bool + Sync,
) -> (Vec<(PathBuf, Met)>, Vec<BinaryError>) {
    let (mut entries, mut errors) = (Vec::new(), Vec::new());
    // The reader says why it cannot take a pipe, where the walk would pass it over.
    let is_special = |path: &Path| path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir());
    let (images, paths): (Vec<_>, Vec<_>) = paths.iter().partition(|path| is_layout(path) || is_special(path));
    for path in paths {
        if let Err(cause) = path.metadata() {
            errors.push(BinaryError::new(path.clone().into(), cause));
            continue;
        }
        for entry in WalkDir::new(path)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| entry.path_is_symlink() || !is_ignored(entry.path()))
        {
            match entry {
                Ok(entry) => entries.push(entry),
                Err(error) => errors.push(BinaryError::new(
                    error.path().unwrap_or(path).to_owned().into(),
                    std::io::Error::from(error),
                )),
            }
        }
    }
    // A link that dangles leads to nothing; any other failure shows again when the file is read.
    let identify = |entry: walkdir::DirEntry| match entry.path().metadata() {
        _ if entry.path_is_symlink()
            && (is_ignored(entry.path()) || entry.path().canonicalize().map_or(true, |real| is_ignored(&real))) =>
        {
            None
        }
        Ok(file) => file.is_file().then(|| (Some((file.dev(), file.ino())), entry)),
        Err(_) => Some((None, entry)),
    };
    let files: Vec<_> = entries.into_par_iter().filter_map(identify).collect();
    let under_own_name: HashSet<_> =
        files.iter().filter(|(_, entry)| !entry.path_is_symlink()).map(|&(identity, _)| identity).collect();
    let named: HashSet<_> =
        files.iter().filter(|(_, entry)| entry.depth() == 0).map(|&(identity, _)| identity).collect();
    let met = |identity| if named.contains(&identity) { Met::Named } else { Met::Inside };
    let mut seen = HashSet::new();
    let first_names = files.into_iter().filter(|(identity, entry)| {
        identity.is_none()
            || (!(entry.path_is_symlink() && under_own_name.contains(identity)) && seen.insert(*identity))
    });
    let images = images.into_iter().map(|path| (path.clone(), Met::Named));
    (first_names.map(|(identity, entry)| (entry.into_path(), met(identity))).chain(images).collect(), errors)
}
