//! The directory in which the shims of one user find each other.

use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

use nix::unistd::geteuid;

use crate::os::Environment;

/// Makes the directory if need be. Returns `None` if another user has taken its name.
pub fn make(environment: &Environment) -> Option<PathBuf> {
    let user = geteuid().as_raw();
    let runtime = environment.get("XDG_RUNTIME_DIR").map(PathBuf::from).filter(|directory| directory.is_dir());
    let directory = runtime.unwrap_or("/tmp".into()).join(format!("nvcc-shim-cores-{user}"));
    let _ = DirBuilder::new().mode(0o700).create(&directory);
    let found = directory.symlink_metadata().ok()?;
    if found.is_dir() && found.uid() == user { Some(directory) } else { None }
}
