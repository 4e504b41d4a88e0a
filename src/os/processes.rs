//! What `/proc` says about other processes.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use nix::unistd::{SysconfVar, sysconf};

/// Returns this process's parent, that one's parent, and so on.
pub fn ancestors() -> impl Iterator<Item = i32> {
    let parent = nix::unistd::getppid().as_raw();
    std::iter::successors(Some(parent), |&process| parent_of(process)).take_while(|&process| process > 0)
}

/// Returns a variable from the environment of the nearest ancestor that has it. Only the user's own processes can be read.
pub fn ancestors_variable(name: &str) -> Option<OsString> {
    ancestors().find_map(|process| variable_of(process, name))
}

/// Returns a variable from the environment that a process started with.
pub fn variable_of(process: i32, name: &str) -> Option<OsString> {
    let entries = fs::read(format!("/proc/{process}/environ")).ok()?;
    let value =
        entries.split(|&byte| byte == 0).find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
    Some(OsString::from_vec(value.into()))
}

pub fn parents_program() -> Option<PathBuf> {
    program_of(nix::unistd::getppid().as_raw())
}

pub fn program_of(process: i32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{process}/exe")).ok()
}

pub fn all() -> impl Iterator<Item = i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Returns the memory of the descendants of each of these processes, in bytes.
pub fn memory_below(roots: &[i32]) -> Vec<u64> {
    let parents: HashMap<i32, i32> = all().filter_map(|process| Some((process, parent_of(process)?))).collect();
    let page = sysconf(SysconfVar::PAGE_SIZE).ok().flatten().map_or(4096, i64::unsigned_abs);
    let mut totals = vec![0; roots.len()];
    for (&process, &parent) in &parents {
        let ancestors = std::iter::successors(Some(parent), |process| parents.get(process).copied());
        // The limit guards against a loop, which a number that was reused between two reads could make.
        let mut ancestors = ancestors.take(parents.len());
        if let Some(index) = ancestors.find_map(|ancestor| roots.iter().position(|&root| root == ancestor)) {
            totals[index] += private_pages(process).unwrap_or(0) * page;
        }
    }
    totals
}

/// Returns true if a signal such as Ctrl-Z has stopped the process.
pub fn is_stopped(process: i32) -> bool {
    status_field(process, 0).is_some_and(|state| state == "T")
}

fn parent_of(process: i32) -> Option<i32> {
    status_field(process, 1)?.parse().ok()
}

/// Returns a field of `stat`, counted from the one after the name. That stands in parentheses, and may hold anything.
fn status_field(process: i32, index: usize) -> Option<String> {
    let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
    let fields = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
    fields.split_whitespace().nth(index).map(Into::into)
}

/// Returns the resident pages without those of files. The compiler's own code is among those, and all compiles share it.
fn private_pages(process: i32) -> Option<u64> {
    let statm = fs::read_to_string(format!("/proc/{process}/statm")).ok()?;
    let numbers: Vec<u64> = statm.split_whitespace().filter_map(|field| field.parse().ok()).collect();
    let [_size, resident, of_files, ..] = numbers[..] else { return None };
    Some(resident.saturating_sub(of_files))
}
