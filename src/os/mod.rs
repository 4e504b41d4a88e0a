//! The process as the kernel hands it over: words as bytes, the environment, standard error and `execve`.

pub mod allowance;
pub mod bus_errors;
pub mod cores;
pub mod descriptors;
mod environment;
mod exec;
pub mod held;
pub mod janitor;
pub mod jobserver;
pub mod log;
pub mod memory;
pub mod processes;
pub mod runtime;
pub mod signals;
pub mod supervise;
pub mod usage;
pub mod variables;
mod witness;

use std::ffi::{CStr, CString, OsStr, OsString};
use std::fmt::Display;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub use environment::Environment;
pub use exec::{ExecError, exec};

/// One argument or environment entry. The kernel's own are used in place; ours live until the exec.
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

/// The value of a variable such as `PATH`.
pub fn colon_list(items: impl IntoIterator<Item = impl Into<OsString>>) -> OsString {
    Vec::from_iter(items.into_iter().map(Into::into)).join(OsStr::new(":"))
}

/// Writes one line to standard error, in one write. A closed, full or broken stderr never stops a compile.
pub fn say(message: impl Display) {
    let line = format!("nvcc-shim: {message}\n");
    let _ = signals::surviving_failed_writes(|| std::io::stderr().write_all(line.as_bytes()));
}

pub fn warn(message: impl Display) {
    say(format_args!("warning: {message}"));
}
