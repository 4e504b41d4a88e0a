//! Replacing the files of an installed directory, each in one rename.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::InstallError;
use super::error::failed;
use crate::os;
use crate::toolkit::directory::PRIVATE;

/// Who may write to what an install makes.
#[derive(Clone, Copy)]
pub enum Access {
    ByUmask,
    /// `run` trusts what it finds in its own directories.
    OwnerOnly,
}

impl Access {
    /// Returns the mode for a directory or a program, before the umask applies.
    fn mode(self) -> u32 {
        match self {
            Self::ByUmask => 0o777,
            Self::OwnerOnly => 0o755,
        }
    }

    fn make_directory(self, path: &Path) -> Result<(), InstallError> {
        DirBuilder::new().recursive(true).mode(self.mode()).create(path).map_err(failed("create", path))
    }
}

pub(super) enum Content {
    Data,
    Program { modified: SystemTime },
}

/// A lock on an installed directory, through which its files are written.
pub(super) struct Writer {
    pub root: PathBuf,
    /// Where files are made before they are renamed into place.
    pub scratch: PathBuf,
    access: Access,
    _lock: File,
}

impl Writer {
    /// Makes the parts of a shim directory, and waits until no other process is writing there.
    pub fn lock(directory: &Path, access: Access) -> Result<Self, InstallError> {
        for part in ["bin", "include", "lib", PRIVATE] {
            access.make_directory(&directory.join(part))?;
        }
        let root = directory.canonicalize().map_err(failed("find", directory))?;
        let (lock_path, scratch) = (root.join(PRIVATE).join("lock"), root.join(PRIVATE).join("scratch"));
        let lock = File::create(&lock_path).map_err(failed("create", &lock_path))?;
        // Some cluster file systems have no locks. There, the renames alone keep each file whole.
        if lock.lock().is_ok() {
            let _ = fs::remove_dir_all(&scratch);
        }
        access.make_directory(&scratch)?;
        Ok(Self { root, scratch, access, _lock: lock })
    }

    pub fn make_directory(&self, place: &str) -> Result<(), InstallError> {
        self.access.make_directory(&self.root.join(place))
    }

    /// Returns true if a file has exactly these bytes already.
    pub fn holds(&self, place: &str, bytes: &[u8]) -> bool {
        fs::read(self.root.join(place)).is_ok_and(|old| old == bytes)
    }

    pub fn replace(&self, place: impl AsRef<Path>, bytes: &[u8], content: Content) -> Result<(), InstallError> {
        let path = self.root.join(place);
        self.write_and_rename(&path, bytes, content).map_err(failed("write", &path))
    }

    /// Replaces the file at `path` in one step, so that a reader sees either the old contents or the new.
    fn write_and_rename(&self, path: &Path, bytes: &[u8], content: Content) -> io::Result<()> {
        let mode = match content {
            Content::Data => self.access.mode() & 0o666,
            Content::Program { .. } => self.access.mode(),
        };
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(&self.scratch)?;
        os::signals::surviving_failed_writes(|| file.write_all(bytes))?;
        if let Content::Program { modified } = content {
            file.as_file().set_modified(modified)?;
        }
        file.as_file().sync_all()?;
        // The file is closed before the rename, because a program that is open for writing cannot be run.
        Ok(file.into_temp_path().persist(path)?)
    }
}
