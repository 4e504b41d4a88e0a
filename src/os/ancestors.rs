//! The environment of the processes above this one.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;

/// Returns a variable as the nearest ancestor that has it was started with. Only the user's own processes can be read.
pub fn variable(name: &str) -> Option<OsString> {
    let prefix = format!("{name}=");
    let mut process = nix::unistd::getppid().as_raw();
    while process > 1 {
        let entries = fs::read(format!("/proc/{process}/environ")).ok()?;
        if let Some(value) = entries.split(|&byte| byte == 0).find_map(|entry| entry.strip_prefix(prefix.as_bytes())) {
            return Some(OsString::from_vec(value.into()));
        }
        process = parent_of(process)?;
    }
    None
}

/// `stat` has the name in parentheses, and then the state and the parent.
fn parent_of(process: i32) -> Option<i32> {
    let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
    let fields = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
    fields.split_whitespace().nth(1)?.parse().ok()
}
