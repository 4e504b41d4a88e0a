//! What `--nvcc=auto` has fetched.
//!
//! A conda environment should not be moved, so each part is made where it stays, in `.parts`. It counts once a link with
//! its name leads there. Until then it holds a mark, which is the only proof that nobody wants it.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use walkdir::WalkDir;

use super::publish::relative_path;
use super::{Area, Content, DataDirectory, LockFile, LockState, Sharing, StoreError, publish};
use crate::os::{self, list_directory};

pub(super) const PARTS: &str = ".parts";
const UNFINISHED: &str = "unfinished";

pub struct Fetched<'a>(pub &'a DataDirectory);

/// A toolkit, some libraries or a host compiler.
pub struct Part {
    pub name: String,
    /// The directory that has its `bin`, or its `include` and `lib`.
    pub root: PathBuf,
    /// The directory in `.parts` that holds all of it. A link that the user made to some other place has none.
    pub(super) directory: Option<PathBuf>,
}

/// The right to add and remove parts. Where there are no locks, others may have it too.
pub struct FetchLock<'a> {
    fetched: Fetched<'a>,
    /// `fetched`, free of links.
    directory: PathBuf,
    lock: LockFile,
}

/// A part that is removed again unless it is published.
pub struct NewPart<'a> {
    lock: &'a FetchLock<'a>,
    directory: TempDir,
}

impl<'a> Fetched<'a> {
    pub fn parts(&self) -> Vec<Part> {
        list_directory(&self.0.path(Area::Fetched)).iter().filter_map(|link| Part::behind(link)).collect()
    }

    pub fn part(&self, name: &str) -> Option<Part> {
        Part::behind(&self.0.path(Area::Fetched).join(name))
    }

    /// Waits until no other run is fetching, and then removes what a killed fetch left behind.
    pub fn lock(&self) -> Result<FetchLock<'a>, StoreError> {
        let area = self.0.make(Area::Fetched)?;
        let (parts, path) = (area.join(PARTS), area.join(".lock"));
        DirBuilder::new().recursive(true).mode(0o755).create(&parts).map_err(cannot_write(&parts))?;
        let lock = LockFile::create(&path).map_err(cannot_write(&path))?;
        let state =
            lock.lock(LockFile::WHOLE, Sharing::Exclusive, || os::say("waiting for another run, which is fetching"));
        if state == LockState::Free {
            for directory in self.unnamed_directories().iter().filter(|directory| directory.join(UNFINISHED).exists()) {
                let _ = remove_unfinished(directory);
            }
        }
        Ok(FetchLock { fetched: Self(self.0), directory: area.canonicalize().map_err(cannot_write(&area))?, lock })
    }

    /// Returns the directories in `.parts` that no name leads to.
    pub(super) fn unnamed_directories(&self) -> Vec<PathBuf> {
        let named: Vec<_> = self.parts().into_iter().filter_map(|part| part.directory).collect();
        let mut directories = list_directory(&self.0.path(Area::Fetched).join(PARTS));
        directories.retain(|directory| !named.contains(directory));
        directories
    }
}

impl Part {
    /// Follows the link with a part's name. Version 1 of the data directory had absolute links, which lead nowhere under
    /// another path. Such a link is read from `.parts` on, and made relative.
    fn behind(link: &Path) -> Option<Self> {
        let (area, target) = (link.parent()?, link.read_link().ok()?);
        let inside: PathBuf = target.iter().skip_while(|&name| name != PARTS).collect();
        let directory = inside.iter().nth(1).map(|name| area.join(PARTS).join(name)).filter(|path| path.exists());
        if directory.is_some() && target.is_absolute() {
            // A directory that cannot be written still works.
            let _ = publish(link, Content::Link(&inside), &area.join(PARTS), 0o755);
        }
        let root = if directory.is_some() { area.join(inside) } else { link.into() };
        Some(Self { name: link.file_name()?.to_str()?.into(), root: root.canonicalize().ok()?, directory })
    }

    /// Returns the bytes that removing it would free.
    pub fn size(&self) -> u64 {
        self.directory.as_deref().map_or(0, os::size_on_disk)
    }
}

impl FetchLock<'_> {
    pub fn begin(&self) -> Result<NewPart<'_>, StoreError> {
        let parts = self.directory.join(PARTS);
        let mut builder = tempfile::Builder::new();
        let builder = builder.prefix("").permissions(fs::Permissions::from_mode(0o755));
        let directory = builder.tempdir_in(&parts).map_err(cannot_write(&parts))?;
        File::create(directory.path().join(UNFINISHED)).map_err(cannot_write(directory.path()))?;
        Ok(NewPart { lock: self, directory })
    }

    pub fn remove(&self, part: &Part) -> Result<(), StoreError> {
        // With the mark, the next run ends a removal that was killed. A full disk has no room for it.
        let _ = part.directory.as_ref().map(|directory| File::create(directory.join(UNFINISHED)));
        let link = self.directory.join(&part.name);
        fs::remove_file(&link).map_err(StoreError::cannot("remove", &link))?;
        match &part.directory {
            Some(directory) if self.fetched.unnamed_directories().contains(directory) => {
                remove_unfinished(directory).map_err(StoreError::cannot("remove", directory))
            }
            _ => Ok(()),
        }
    }
}

impl NewPart<'_> {
    /// Returns where its files are to go. That directory does not exist yet.
    pub fn prefix(&self) -> PathBuf {
        self.directory.path().join("prefix")
    }

    /// Returns a place for files that are not kept. That directory does not exist yet.
    pub fn scratch(&self) -> PathBuf {
        self.directory.path().join("scratch")
    }

    /// Returns the lock for a child to hold, so that no other run cleans up while the child outlives a killed one.
    pub fn lock_for_child(&self) -> io::Result<File> {
        self.lock.lock.file().try_clone()
    }

    /// Makes `root`, which lies in the prefix, count as `name`. If another run has been faster, that one's part stays.
    /// Returns the root of the part that counts.
    pub fn publish(self, name: &str, root: &Path) -> Result<PathBuf, StoreError> {
        fs::remove_dir_all(self.scratch()).map_err(cannot_write(&self.scratch()))?;
        keep_others_from_writing(&self.prefix()).map_err(cannot_write(root))?;
        // After a crash, the link must not lead to files that never reached the disk.
        let _ = File::open(root).map(nix::unistd::syncfs);
        if let Some(part) = self.lock.fetched.part(name) {
            return Ok(part.root);
        }
        let (link, target) = (self.lock.directory.join(name), relative_path(&self.lock.directory, root));
        publish(&link, Content::Link(&target), self.directory.path(), 0o755).map_err(cannot_write(&link))?;
        let _ = fs::remove_file(self.directory.keep().join(UNFINISHED));
        Ok(root.into())
    }
}

/// Removes a directory of `.parts`. Its mark goes last, in case this is killed.
fn remove_unfinished(directory: &Path) -> io::Result<()> {
    for inside in list_directory(directory).iter().filter(|path| path.is_dir()) {
        fs::remove_dir_all(inside)?;
    }
    fs::remove_dir_all(directory)
}

fn cannot_write(path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    |cause| StoreError::cannot("write to", path)(cause).in_data_directory()
}

/// Takes write permission from the group and from others. conda's packages give it to the group, whatever the umask.
fn keep_others_from_writing(root: &Path) -> io::Result<()> {
    for entry in WalkDir::new(root) {
        let entry = entry?;
        let mode = entry.path().symlink_metadata()?.mode();
        if !entry.path_is_symlink() && mode & 0o022 != 0 {
            fs::set_permissions(entry.path(), fs::Permissions::from_mode(mode & !0o022))?;
        }
    }
    Ok(())
}
