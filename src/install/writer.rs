//! Replacing the files of an installed directory, each in one rename.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::InstallError;
use super::directory::{PRIVATE, failed};
use crate::os;

/// The sole right to change one installed directory.
pub(super) struct Writer {
    pub root: PathBuf,
    /// Where files are made before they are renamed into place.
    pub scratch: PathBuf,
    _lock: File,
}

impl Writer {
    pub fn lock(directory: &Path) -> Result<Self, InstallError> {
        for part in ["bin", "include", "lib", PRIVATE] {
            make_directory(&directory.join(part))?;
        }
        let root = directory.canonicalize().map_err(failed("find", directory))?;
        let (lock_path, scratch) = (root.join(PRIVATE).join("lock"), root.join(PRIVATE).join("scratch"));
        let lock = File::create(&lock_path).map_err(failed("create", &lock_path))?;
        // Some cluster file systems have no locks. There, the renames alone keep each file whole.
        if lock.lock().is_ok() {
            let _ = fs::remove_dir_all(&scratch);
        }
        make_directory(&scratch)?;
        Ok(Self { root, scratch, _lock: lock })
    }

    pub fn replace(
        &self,
        place: impl AsRef<Path>,
        contents: &[u8],
        mode: u32,
        modified: Option<SystemTime>,
    ) -> Result<(), InstallError> {
        let path = self.root.join(place);
        let write = || -> io::Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(&self.scratch)?;
            os::signals::surviving_failed_writes(|| file.write_all(contents))?;
            file.as_file().set_permissions(Permissions::from_mode(mode))?;
            modified.map_or(Ok(()), |time| file.as_file().set_modified(time))?;
            file.as_file().sync_all()?;
            // Closed first: a program that is open for writing cannot be run.
            Ok(file.into_temp_path().persist(&path)?)
        };
        write().map_err(failed("write", &path))
    }
}

fn make_directory(path: &Path) -> Result<(), InstallError> {
    DirBuilder::new().recursive(true).mode(0o755).create(path).map_err(failed("create", path))
}
