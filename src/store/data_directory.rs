//! The user's data directory. docs/architecture.md has its layout.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::{CacheKey, StoreError};
use crate::os::Environment;

const ROOT: &str = "nvcc-shim";
const PRIVATE: u32 = 0o700;

/// The parts of the data directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// The shim directories of `run`.
    Shims,
    /// A mirror for each toolkit that is not in NVIDIA's layout.
    Mirrors,
    /// What `--nvcc=auto` has fetched.
    Fetched,
    /// Answers that took time to find, and the headers that this program supplies.
    Cache,
    /// The journals of the latest runs.
    Runs,
    /// A mark for each source that ccache must compile again.
    Uncached,
    /// The path of each directory that `install` made for a fetched toolkit.
    Installs,
}

impl Area {
    /// The directories of `run` that a build takes for the toolkit.
    pub const SEEN_BY_BUILDS: [Self; 2] = [Self::Shims, Self::Mirrors];

    /// Returns its place under `XDG_DATA_HOME`. That is also how it is recognised in a path of any user's.
    pub fn place(self) -> &'static str {
        match self {
            Self::Shims => "nvcc-shim/shims",
            Self::Mirrors => "nvcc-shim/mirrors",
            Self::Fetched => "nvcc-shim/fetched",
            Self::Cache => "nvcc-shim/notes",
            Self::Runs => "nvcc-shim/runs",
            Self::Uncached => "nvcc-shim/uncached",
            Self::Installs => "nvcc-shim/installs",
        }
    }

    /// Returns true if a text names a directory of [`Self::SEEN_BY_BUILDS`].
    pub fn is_seen_by_builds(text: &[u8]) -> bool {
        Self::SEEN_BY_BUILDS.iter().any(|area| area.is_named_in(text))
    }

    pub fn is_named_in(self, text: &[u8]) -> bool {
        memchr::memmem::find(text, self.place().as_bytes()).is_some()
    }
}

#[derive(Clone)]
pub struct DataDirectory {
    /// `XDG_DATA_HOME`, or its default.
    home: PathBuf,
}

impl DataDirectory {
    /// Says where it is, whether or not it exists.
    pub fn locate(environment: &Environment) -> Result<Self, StoreError> {
        let absolute_path_in = |name| environment.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let default = || Some(absolute_path_in("HOME")?.join(".local/share"));
        Ok(Self { home: absolute_path_in("XDG_DATA_HOME").or_else(default).ok_or(StoreError::NoDataDirectory)? })
    }

    pub fn root(&self) -> PathBuf {
        self.home.join(ROOT)
    }

    pub fn path(&self, area: Area) -> PathBuf {
        self.home.join(area.place())
    }

    /// Returns the place of the entry for `key`. An entry holds absolute paths, so each path under which the data
    /// directory is seen has its own.
    pub fn entry(&self, area: Area, mut key: CacheKey) -> PathBuf {
        key.add("data directory", self.root());
        self.path(area).join(key.hash())
    }

    /// Makes an area if need be, and keeps other users out. Returns its path.
    pub fn make(&self, area: Area) -> Result<PathBuf, StoreError> {
        let path = self.path(area);
        self.refuse_if_shared(&self.root())?;
        // Others may be let into the root on purpose, to reach a fetched toolkit. They never need the journals.
        let areas_mode = if area == Area::Runs { PRIVATE } else { 0o755 };
        for (directory, mode) in [(&self.home, 0o755), (&self.root(), PRIVATE), (&path, areas_mode)] {
            let made = DirBuilder::new().recursive(true).mode(mode).create(directory);
            made.map_err(|cause| StoreError::cannot("create", directory)(cause).in_data_directory())?;
            if mode == PRIVATE && directory.metadata().is_ok_and(|old| old.mode() & 0o044 != 0) {
                // A directory that cannot be changed still works.
                let _ = fs::set_permissions(directory, Permissions::from_mode(PRIVATE));
            }
        }
        Ok(path)
    }

    /// Returns true if a path lies in the data directory. The path must be free of links, but for its last part.
    pub(super) fn contains(&self, path: &Path) -> bool {
        self.root().canonicalize().is_ok_and(|root| path.starts_with(root))
    }

    /// Fails if another user could change `innermost`, or a directory between it and `XDG_DATA_HOME`.
    pub fn refuse_if_shared(&self, innermost: &Path) -> Result<(), StoreError> {
        const STICKY: u32 = 0o1000;
        let user = nix::unistd::geteuid().as_raw();
        for path in innermost.ancestors().take_while(|path| path.starts_with(&self.home)) {
            let Ok(file) = path.metadata() else { continue };
            let is_home = path == self.home;
            if !is_home && file.uid() != user {
                return Err(StoreError::OthersOwn { path: path.into(), owner: file.uid() });
            }
            // The home itself may be writable by the user's private group, or by everyone if it is sticky.
            let is_shared = if is_home { file.mode() & (STICKY | 0o002) == 0o002 } else { file.mode() & 0o022 != 0 };
            if is_shared {
                return Err(StoreError::Shared(path.into()));
            }
        }
        Ok(())
    }
}
