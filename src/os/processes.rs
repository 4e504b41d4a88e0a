//! What `/proc` says about other processes.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;

use nix::unistd::{SysconfVar, sysconf};

/// Returns this process's parent, that one's parent, and so on.
pub fn ancestors() -> impl Iterator<Item = i32> {
    let parent = nix::unistd::getppid().as_raw();
    std::iter::successors(Some(parent), |&process| Some(ProcessStat::of(process)?.parent))
        .take_while(|&process| process > 0)
}

/// Returns a variable from the environment of the nearest ancestor that has it. Only the user's own processes can be read.
pub fn ancestors_variable(name: &str) -> Option<OsString> {
    let prefix = format!("{name}=");
    for process in ancestors() {
        let entries = fs::read(format!("/proc/{process}/environ")).ok()?;
        if let Some(value) = entries.split(|&byte| byte == 0).find_map(|entry| entry.strip_prefix(prefix.as_bytes())) {
            return Some(OsString::from_vec(value.into()));
        }
    }
    None
}

/// Returns the resident memory of the descendants of each of these processes, in bytes.
pub fn memory_below(roots: &[i32]) -> Vec<u64> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let numbers = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let all: HashMap<i32, ProcessStat> =
        numbers.filter_map(|process| Some((process, ProcessStat::of(process)?))).collect();
    let page = sysconf(SysconfVar::PAGE_SIZE).ok().flatten().map_or(4096, i64::unsigned_abs);
    let mut totals = vec![0; roots.len()];
    for status in all.values() {
        let ancestors = std::iter::successors(Some(status.parent), |process| Some(all.get(process)?.parent));
        // The limit guards against a loop, which a number that was reused between two reads could make.
        if let Some(index) =
            ancestors.take(all.len()).find_map(|process| roots.iter().position(|&root| root == process))
        {
            totals[index] += status.resident_pages * page;
        }
    }
    totals
}

struct ProcessStat {
    parent: i32,
    resident_pages: u64,
}

impl ProcessStat {
    /// In `stat`, the name in parentheses may hold anything. The parent is the 2nd field after it, and the pages the 22nd.
    fn of(process: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
        let mut fields = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?.split_whitespace();
        Some(Self { parent: fields.nth(1)?.parse().ok()?, resident_pages: fields.nth(19)?.parse().ok()? })
    }
}
