//! Arguments, variables and paths as bytes.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// One argument or environment entry. Those from the kernel are used in place, and new ones are never freed.
pub type Word = &'static CStr;

/// A word or a part of one.
pub type Bytes = &'static [u8];

/// Makes a word. It ends at the first NUL, as it would for any C program.
pub fn word(bytes: impl Into<Vec<u8>>) -> Word {
    let mut bytes = bytes.into();
    bytes.truncate(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
    Box::leak(CString::new(bytes).unwrap_or_default().into_boxed_c_str())
}

pub fn os_word(text: impl AsRef<OsStr>) -> Word {
    word(text.as_ref().as_bytes())
}

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// Joins items with colons, as in `PATH`.
pub fn colon_list(items: impl IntoIterator<Item = impl Into<OsString>>) -> OsString {
    Vec::from_iter(items.into_iter().map(Into::into)).join(OsStr::new(":"))
}
