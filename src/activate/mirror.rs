//! The links that make an installed directory look like its toolkit.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::InstallError;
use super::error::failed;
use super::writer::{Content, Writer};
use crate::os::{as_path, path_bytes};
use crate::toolkit::directory::PRIVATE;

/// Makes `links`, and removes the other links of the last install. Files that no install made are left alone.
pub(super) fn update(writer: &Writer, links: &BTreeMap<PathBuf, PathBuf>) -> Result<(), InstallError> {
    let listed = fs::read(writer.root.join(manifest())).unwrap_or_default();
    let old: BTreeSet<_> = listed.split(|&byte| byte == 0).filter(|place| !place.is_empty()).map(as_path).collect();
    let mut new = BTreeSet::new();
    for place in links.keys().map(PathBuf::as_path) {
        let is_users =
            writer.root.join(place).symlink_metadata().is_ok_and(|file| !file.is_symlink() || !old.contains(place));
        if !is_users {
            new.insert(place);
        }
    }

    // The links are listed before they are made. Otherwise, after a kill, the next install would take them for the user's.
    if !new.is_subset(&old) {
        write_manifest(writer, &(&old | &new))?;
    }
    let pending = writer.scratch.join(format!("link-{}", std::process::id()));
    for place in &new {
        let (path, file) = (writer.root.join(place), &links[*place]);
        if !fs::read_link(&path).is_ok_and(|current| current == *file) {
            symlink(file, &pending).and_then(|()| fs::rename(&pending, &path)).map_err(failed("link", &path))?;
        }
    }
    for path in old.difference(&new).map(|place| writer.root.join(place)).filter(|path| path.is_symlink()) {
        fs::remove_file(&path).map_err(failed("remove", &path))?;
    }
    if old.is_subset(&new) { Ok(()) } else { write_manifest(writer, &new) }
}

/// Returns the place of the file that lists the links.
fn manifest() -> PathBuf {
    Path::new(PRIVATE).join("links")
}

/// Stores the places of the mirror's links, so that a later install can remove those that it no longer needs.
fn write_manifest(writer: &Writer, places: &BTreeSet<&Path>) -> Result<(), InstallError> {
    let paths: Vec<_> = places.iter().map(|place| path_bytes(place)).collect();
    writer.replace(manifest(), &paths.join(&0), Content::Data)
}
