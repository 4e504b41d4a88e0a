//! The links that make a directory look like a toolkit.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::{Content, StoreError, Writer};
use crate::os::{as_path, path_bytes};

/// The file that lists the places of the links, so that a later install can remove those that it no longer needs.
const MANIFEST: &str = "share/nvcc-shim/links";

impl Writer<'_> {
    /// Makes `links`, and removes the other links of the last install. Files that no install made are left alone.
    pub fn update_links(&self, links: &BTreeMap<PathBuf, PathBuf>) -> Result<(), StoreError> {
        let listed = fs::read(self.root.join(MANIFEST)).unwrap_or_default();
        let old: BTreeSet<_> = listed.split(|&byte| byte == 0).filter(|place| !place.is_empty()).map(as_path).collect();
        // These go first, since a directory may take the place of one.
        let obsolete = old.iter().filter(|&&place| !links.contains_key(place)).map(|place| self.root.join(place));
        for path in obsolete.filter(|path| path.is_symlink()) {
            fs::remove_file(&path).map_err(StoreError::cannot("remove", &path))?;
        }
        let mut new = BTreeSet::new();
        for place in links.keys().map(PathBuf::as_path) {
            let is_users =
                self.root.join(place).symlink_metadata().is_ok_and(|file| !file.is_symlink() || !old.contains(place));
            if !is_users {
                new.insert(place);
            }
        }

        // The links are listed before they are made. Otherwise, after a kill, the next install would take them for the user's.
        if !new.is_subset(&old) {
            self.write_manifest(&(&old | &new))?;
        }
        for place in &new {
            self.link(place, &links[*place])?;
        }
        if old.is_subset(&new) { Ok(()) } else { self.write_manifest(&new) }
    }

    fn write_manifest(&self, places: &BTreeSet<&Path>) -> Result<(), StoreError> {
        let paths: Vec<_> = places.iter().map(|place| path_bytes(place)).collect();
        self.replace(MANIFEST, Content::Data(&paths.join(&0)))
    }
}
