//! Changing the files of a shim directory or a mirror, each in one step.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::publish::relative_path;
use super::shim_directory::PRIVATE;
use super::{Content, DataDirectory, LockFile, LockState, Sharing, StoreError, publish};

/// Who may write to a directory.
#[derive(Clone, Copy)]
pub enum Access<'a> {
    /// It is one that the user named.
    ByUmask,
    /// It lies in the data directory, whose contents `run` trusts.
    OwnerOnly(&'a DataDirectory),
}

impl Access<'_> {
    /// Returns the mode for a directory or a program, before the umask applies.
    fn mode(self) -> u32 {
        match self {
            Self::ByUmask => 0o777,
            Self::OwnerOnly(_) => 0o755,
        }
    }

    fn make_directory(self, path: &Path) -> Result<(), StoreError> {
        let made = DirBuilder::new().recursive(true).mode(self.mode()).create(path);
        made.map_err(StoreError::cannot("create", path))
    }
}

/// A lock on a directory, through which its files are written.
pub struct Writer<'a> {
    pub root: PathBuf,
    /// Where files are made before they are renamed into place.
    scratch: PathBuf,
    access: Access<'a>,
    _lock: LockFile,
}

impl<'a> Writer<'a> {
    /// Makes the parts of a shim directory, and waits until no other process is writing there.
    pub fn lock(directory: &Path, access: Access<'a>) -> Result<Self, StoreError> {
        for part in ["bin", "include", "lib", PRIVATE] {
            access.make_directory(&directory.join(part))?;
        }
        let root = directory.canonicalize().map_err(StoreError::cannot("find", directory))?;
        let (lock_path, scratch) = (root.join(PRIVATE).join("lock"), root.join(PRIVATE).join("scratch"));
        let lock = LockFile::create(&lock_path).map_err(StoreError::cannot("create", &lock_path))?;
        // Without locks, the files in there may be those of a writer that is still alive.
        if lock.lock(LockFile::WHOLE, Sharing::Exclusive, || {}) == LockState::Free {
            let _ = fs::remove_dir_all(&scratch);
        }
        access.make_directory(&scratch)?;
        Ok(Self { root, scratch, access, _lock: lock })
    }

    /// Returns true if a file has exactly these bytes already.
    pub fn holds(&self, place: &str, bytes: &[u8]) -> bool {
        fs::read(self.root.join(place)).is_ok_and(|old| old == bytes)
    }

    pub fn replace(&self, place: impl AsRef<Path>, content: Content) -> Result<(), StoreError> {
        let path = self.root.join(place);
        self.access.make_directory(&path.with_file_name(""))?;
        publish(&path, content, &self.scratch, self.access.mode()).map_err(StoreError::cannot("write", &path))
    }

    /// Writes a file, unless it has these bytes already. So its time stays, and make sees no change.
    pub fn update(&self, place: &str, bytes: &[u8]) -> Result<(), StoreError> {
        if self.holds(place, bytes) { Ok(()) } else { self.replace(place, Content::Data(bytes)) }
    }

    /// Makes a link, unless it is there already. One that stays within the data directory is relative.
    pub fn link(&self, place: &Path, target: &Path) -> Result<(), StoreError> {
        let path = self.root.join(place);
        let target = match self.access {
            Access::OwnerOnly(data) if data.contains(target) => &relative_path(&path.with_file_name(""), target),
            _ => target,
        };
        if path.read_link().is_ok_and(|old| old == target) {
            return Ok(());
        }
        self.replace(place, Content::Link(target))
    }
}
