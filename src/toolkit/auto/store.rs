//! What has been fetched, under the user's data directory.
//!
//! A conda environment cannot be moved, so each part is made where it stays, in `.parts`. It counts once a link with
//! its name leads there. A part without a link is left from a fetch that was killed, and the next fetch removes it.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::clients::{Client, Order};
use super::error::AutoError;
use crate::os::{self, Environment};
use crate::toolkit::Nvcc;
use crate::toolkit::directory::{FETCHED, data_directory};

const PARTS: &str = ".parts";

pub struct Store {
    directory: PathBuf,
}

/// A toolkit, some libraries or a host compiler.
#[derive(Serialize)]
pub struct Part {
    pub name: String,
    /// The directory that has its `bin`, or its `include` and `lib`.
    pub root: PathBuf,
}

/// The sole right to change the store.
pub struct Lock<'a> {
    store: &'a Store,
    file: File,
}

/// A part that is removed again unless it is published.
pub struct Fetched<'a> {
    store: &'a Store,
    directory: TempDir,
    root: PathBuf,
}

impl Store {
    pub fn open(environment: &Environment) -> Result<Self, AutoError> {
        Ok(Self { directory: data_directory(environment).ok_or(AutoError::NoDataDirectory)?.join(FETCHED) })
    }

    /// Returns what has been fetched: each toolkit, host compiler and set of libraries.
    pub fn parts(&self) -> Vec<Part> {
        let links = crate::os::list_directory(&self.directory).into_iter().filter(|path| path.is_symlink());
        links
            .filter_map(|link| Some(Part { name: link.file_name()?.to_str()?.into(), root: link.canonicalize().ok()? }))
            .collect()
    }

    /// Returns the toolkits, the newest first.
    pub(super) fn compilers(&self) -> Vec<Nvcc> {
        let toolkits = self.parts().into_iter().rev().filter(|part| part.name.starts_with("cuda-"));
        toolkits.map(|part| Nvcc::new(part.root.join("bin/nvcc"), false)).collect()
    }

    /// Waits until no other run is fetching, and then removes what an interrupted fetch left behind.
    pub fn lock(&self) -> Result<Lock<'_>, AutoError> {
        let (parts, path) = (self.directory.join(PARTS), self.directory.join(".lock"));
        DirBuilder::new().recursive(true).mode(0o755).create(&parts).map_err(AutoError::writing(&parts))?;
        let file =
            File::options().read(true).append(true).create(true).open(&path).map_err(AutoError::writing(&path))?;
        if file.try_lock().is_err() {
            os::say("waiting for another run, which is fetching");
            file.lock().map_err(AutoError::writing(&path))?;
        }
        let lock = Lock { store: self, file };
        lock.remove_unlinked();
        Ok(lock)
    }
}

impl Part {
    /// Returns the bytes that removing it would free.
    pub fn size(&self) -> u64 {
        let whole = self.root.ancestors().find(|path| path.parent().is_some_and(|parent| parent.ends_with(PARTS)));
        let files = WalkDir::new(whole.unwrap_or(&self.root)).into_iter().flatten();
        files.filter_map(|file| file.path().symlink_metadata().ok()).map(|file| file.blocks() * 512).sum()
    }
}

impl<'a> Lock<'a> {
    /// Tries each order with each client, until one succeeds. The first client's last error is the one that is told.
    pub(super) fn fetch(
        &self,
        clients: &[Client],
        orders: &[Order],
        environment: &Environment,
    ) -> Result<Fetched<'a>, AutoError> {
        let mut error = None;
        for order in orders {
            for (index, client) in clients.iter().enumerate() {
                match self.fetch_with(client, order, environment) {
                    Ok(fetched) => return Ok(fetched),
                    Err(failure) if index == 0 => error = Some(failure),
                    Err(_) => {}
                }
            }
        }
        Err(error.expect("there is a client and an order"))
    }

    pub fn remove(&self, part: &Part) -> Result<(), AutoError> {
        let link = self.store.directory.join(&part.name);
        fs::remove_file(&link).map_err(AutoError::writing(link))?;
        self.remove_unlinked();
        Ok(())
    }

    /// Has one client fetch an order into a new directory. No run uses that directory until it is published.
    fn fetch_with(&self, client: &Client, order: &Order, environment: &Environment) -> Result<Fetched<'a>, AutoError> {
        let parts =
            self.store.directory.join(PARTS).canonicalize().map_err(AutoError::writing(&self.store.directory))?;
        let directory = TempDir::with_prefix_in("", &parts).map_err(AutoError::writing(&parts))?;
        let downloads = TempDir::with_prefix_in("", &parts).map_err(AutoError::writing(&parts))?;
        let lock = self.file.try_clone().map_err(AutoError::writing(&parts))?;
        let root = client.fetch(order, &directory.path().join("prefix"), downloads.path(), lock, environment)?;
        keep_others_from_writing(&root).map_err(AutoError::writing(&root))?;
        Ok(Fetched { store: self.store, directory, root })
    }

    /// Removes the directories that belong to no published part.
    fn remove_unlinked(&self) {
        let parts = self.store.parts();
        for directory in crate::os::list_directory(&self.store.directory.join(PARTS)).iter().flat_map(fs::canonicalize)
        {
            if !parts.iter().any(|part| part.root.starts_with(&directory)) {
                let _ = fs::remove_dir_all(directory);
            }
        }
    }
}

impl Fetched<'_> {
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Makes the part count, in one step. Returns its root.
    pub fn publish(self, name: &str) -> Result<PathBuf, AutoError> {
        // After a crash, the link must not lead to files that never reached the disk.
        let _ = File::open(&self.root).map(nix::unistd::syncfs);
        let link = self.store.directory.join(name);
        let _ = fs::remove_file(&link);
        symlink(&self.root, &link).map_err(AutoError::writing(link))?;
        let _ = self.directory.keep();
        os::say(format_args!("fetched {name}. nvcc-shim fetched lists what is kept, and removes it."));
        Ok(self.root)
    }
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
