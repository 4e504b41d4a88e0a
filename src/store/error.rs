use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot {action} '{}': {cause}; check the path, its permissions and the free space", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{0}. XDG_DATA_HOME gives nvcc-shim another place")]
    InDataDirectory(Box<StoreError>),
    #[error("neither XDG_DATA_HOME nor HOME is an absolute path, so nvcc-shim has no place for its files; set one")]
    NoDataDirectory,
    #[error("others can write to '{}', so they could replace the compiler; run chmod go-w on it, or set XDG_DATA_HOME to a directory of your own", .0.display())]
    Shared(PathBuf),
    #[error("'{}' belongs to another user (uid {owner}), who could replace the compiler; set XDG_DATA_HOME to a directory of your own, or remove that one", path.display())]
    OthersOwn { path: PathBuf, owner: u32 },
}

impl StoreError {
    /// Returns a function for `map_err`. `action` completes "cannot".
    pub fn cannot(action: &'static str, path: &Path) -> impl Fn(io::Error) -> Self + use<> {
        let path = path.to_owned();
        move |cause| Self::Io { action, path: path.clone(), cause }
    }

    /// Adds the remedy that holds for a file in the data directory.
    pub fn in_data_directory(self) -> Self {
        if matches!(self, Self::Io { .. }) { Self::InDataDirectory(self.into()) } else { self }
    }
}
