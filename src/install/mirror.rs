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

/// Makes `links` and removes those of the last install. Files that no install made are left alone.
pub(super) fn update(writer: &Writer, links: &BTreeMap<PathBuf, PathBuf>) -> Result<(), InstallError> {
    let manifest = Path::new(PRIVATE).join("links");
    let listed = fs::read(writer.root.join(&manifest)).unwrap_or_default();
    let old: BTreeSet<_> = listed.split(|&byte| byte == 0).filter(|place| !place.is_empty()).map(as_path).collect();
    let is_free = |place: &Path| {
        writer.root.join(place).symlink_metadata().map_or(true, |there| there.is_symlink() && old.contains(place))
    };
    let new: BTreeSet<_> = links.keys().map(PathBuf::as_path).filter(|place| is_free(place)).collect();
    let record = |places: Vec<&&Path>| {
        writer.replace(
            &manifest,
            &places.into_iter().map(|place| path_bytes(place)).collect::<Vec<_>>().join(&0),
            Content::Data,
        )
    };

    // Listed before they exist, so that a killed install leaves no link that the next takes for the user's.
    if !new.is_subset(&old) {
        record(old.union(&new).collect())?;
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
    if old.is_subset(&new) { Ok(()) } else { record(new.iter().collect()) }
}
