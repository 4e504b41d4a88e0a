//! This program's own messages on standard error.

use std::fmt::Display;
use std::io::Write;

use super::signals::surviving_failed_writes;

/// Writes one line, in one write. A closed, full or broken stderr never stops a compile.
pub fn say(message: impl Display) {
    let line = format!("nvcc-shim: {message}\n");
    let _ = surviving_failed_writes(|| std::io::stderr().write_all(line.as_bytes()));
}

pub fn warn(message: impl Display) {
    say(format_args!("warning: {message}"));
}
