//! The intercepting library, whose source is `preload/intercept.rs`.

use std::path::Path;

use crate::os::path_bytes;
use crate::os::preload::SEPARATORS;
use crate::store::shim_directory::CATCHER;

static TEMPLATE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/intercept.so"));
const PLACEHOLDER: &[u8] = b"<path of a shim>";
/// The library has room for a path of this many bytes.
const MAX_PATH: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub enum NoInterception {
    #[error("LD_PRELOAD cannot hold a path with a space or a colon, or of over 1,000 bytes, such as '{0}'")]
    Path(String),
    #[error("it works only on x86-64 and 64-bit Arm")]
    Architecture,
}

/// Returns a copy of the library that runs the shim in `root`.
pub fn for_directory(root: &Path) -> Result<Vec<u8>, NoInterception> {
    let path = [path_bytes(&root.join(CATCHER)), b"\0"].concat();
    if path.len() > MAX_PATH || path.iter().any(|byte| SEPARATORS.contains(byte)) {
        return Err(NoInterception::Path(crate::text::shown_path(root)));
    }
    let start = memchr::memmem::find(TEMPLATE, PLACEHOLDER).ok_or(NoInterception::Architecture)?;
    let mut library = TEMPLATE.to_vec();
    library[start..][..path.len()].copy_from_slice(&path);
    Ok(library)
}
