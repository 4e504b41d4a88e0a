//! The intercepting library's place in `LD_PRELOAD`, among the user's own.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Environment, as_path, colon_list};

/// The place of the library in a shim directory.
pub const LIBRARY: &str = "share/nvcc-shim/intercept.so";
pub const VARIABLE: &str = "LD_PRELOAD";
/// The loader splits the list at these, and knows no quoting.
pub const SEPARATORS: &[u8] = b": ";

/// Returns the libraries in `LD_PRELOAD`.
fn items(environment: &Environment) -> impl Iterator<Item = &'static Path> + use<> {
    let list = environment.get(VARIABLE).unwrap_or_default().as_bytes();
    list.split(|byte| SEPARATORS.contains(byte)).filter(|item| !item.is_empty()).map(as_path)
}

/// Returns the installed directory whose library is preloaded.
pub fn active(environment: &Environment) -> Option<PathBuf> {
    let library = items(environment).find(|item| item.ends_with(LIBRARY))?;
    Some(library.ancestors().nth(Path::new(LIBRARY).iter().count())?.into())
}

/// Takes the library out of the list. An nvcc that this program starts must run without it, or it would be caught again.
pub fn remove(environment: &mut Environment) {
    if active(environment).is_none() {
        return;
    }
    let others: Vec<_> = items(environment).filter(|item| !item.ends_with(LIBRARY)).collect();
    environment.unset(VARIABLE);
    if !others.is_empty() {
        environment.set(VARIABLE, colon_list(others));
    }
}
