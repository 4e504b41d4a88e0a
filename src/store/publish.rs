//! The one way in which a file or a link comes to be. It needs no lock.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::os::signals::surviving_failed_writes;

#[derive(Clone, Copy)]
pub enum Content<'a> {
    Data(&'a [u8]),
    Program { bytes: &'a [u8], modified: SystemTime },
    Link(&'a Path),
}

/// Makes `content` under another name in `scratch`, and renames it to `path`. A reader, or a run after a kill, sees all
/// of it or what was there before. `mode` is that of a program, before the umask applies.
pub fn publish(path: &Path, content: Content, scratch: &Path, mode: u32) -> io::Result<()> {
    let mut builder = tempfile::Builder::new();
    let (bytes, mode, modified) = match content {
        Content::Link(target) => {
            return Ok(builder.make_in(scratch, |pending| symlink(target, pending))?.into_temp_path().persist(path)?);
        }
        Content::Data(bytes) => (bytes, mode & 0o666, None),
        Content::Program { bytes, modified } => (bytes, mode, Some(modified)),
    };
    let mut file = builder.permissions(Permissions::from_mode(mode)).tempfile_in(scratch)?;
    surviving_failed_writes(|| file.write_all(bytes))?;
    if let Some(modified) = modified {
        file.as_file().set_modified(modified)?;
    }
    file.as_file().sync_all()?;
    // The file is closed before the rename, because a program that is open for writing cannot be run.
    Ok(file.into_temp_path().persist(path)?)
}

/// Returns the way from `directory` to `target`. Both must be absolute, and `directory` free of links.
pub(super) fn relative_path(directory: &Path, target: &Path) -> PathBuf {
    let common = directory.iter().zip(target).take_while(|(one, other)| one == other).count();
    let up = directory.iter().skip(common).map(|_| "..".as_ref());
    up.chain(target.iter().skip(common)).collect()
}
