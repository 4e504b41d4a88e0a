//! The process as the kernel hands it over: words as bytes, the environment, standard error and `execve`.

pub mod bus_errors;
pub mod cores;
mod environment;
mod exec;
pub mod held;
pub mod log;
pub mod signals;
pub mod supervise;
pub mod variables;
mod witness;

use std::ffi::{CStr, CString, OsStr};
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

/// Bytes as text for a message, with control characters escaped so that one message stays one line.
pub fn shown(bytes: &[u8]) -> String {
    let mut text = String::new();
    for character in String::from_utf8_lossy(bytes).chars() {
        if character.is_control() {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
    text
}

pub fn shown_path(path: &Path) -> String {
    shown(path_bytes(path))
}

/// A word for a shell. `shlex` would quote every `=` and `,`, which are most of an nvcc line and need none after its first word.
pub fn for_shell(word: &[u8]) -> String {
    let is_plain =
        !word.is_empty() && word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"=,-+./_:@".contains(byte));
    let quoted = if is_plain { word.into() } else { shlex::bytes::try_quote(word).unwrap_or_default() };
    String::from_utf8_lossy(&quoted).into_owned()
}

pub fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// `1 file`, `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A kernel's name, cut to fit a line.
pub fn shortened(name: &str) -> String {
    const WIDTH: usize = 80;
    format!("{name:.WIDTH$}{}", if name.chars().count() > WIDTH { "..." } else { "" })
}

/// `a, b, c and 7 more`.
pub fn few_of<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let named = joined(items.by_ref().take(3), ", ");
    match items.count() {
        0 => named,
        rest => format!("{named} and {rest} more"),
    }
}

/// Writes one line to standard error, in one write. A closed, full or broken stderr never stops a compile.
pub fn say(message: impl Display) {
    let line = format!("nvcc-shim: {message}\n");
    let _ = signals::surviving_failed_writes(|| std::io::stderr().write_all(line.as_bytes()));
}

pub fn warn(message: impl Display) {
    say(format_args!("warning: {message}"));
}
