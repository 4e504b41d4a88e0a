//! Installed files that still name a directory of `run`, which is one user's.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::problem::Problem;
use super::{Finding, Place, Strictness};
use crate::text::{shown, shown_path};
use crate::toolkit::directory::{MIRRORS, RUN_DIRECTORIES};

/// What a package installs for the builds that use it.
const EXTENSIONS: [&str; 4] = ["cmake", "pc", "mk", "la"];
const MAX_SIZE: u64 = 1 << 20;

/// A build tree is meant to remember the shim, so none is entered.
pub fn in_build_files(paths: &[PathBuf], is_ignored: impl Fn(&Path) -> bool) -> Vec<Finding> {
    let is_entered = |entry: &walkdir::DirEntry| {
        let is_build_tree = || entry.file_type().is_dir() && entry.path().join("CMakeCache.txt").exists();
        !is_ignored(entry.path()) && !is_build_tree()
    };
    let entries =
        paths.iter().flat_map(|path| WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_entered));
    let files = entries.flatten().filter(|entry| {
        entry.path().extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
            && entry.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_SIZE)
    });
    let finding = |file: walkdir::DirEntry| {
        let problem = Problem::RunDirectoryInText(named_directory(&fs::read(file.path()).ok()?)?);
        Some(problem.finding(vec![Place { file: shown_path(file.path()), ..Place::default() }], Strictness::default()))
    };
    files.filter_map(finding).collect()
}

fn named_directory(text: &[u8]) -> Option<String> {
    let (at, ours) = [RUN_DIRECTORIES, MIRRORS]
        .iter()
        .find_map(|ours| Some((memchr::memmem::find(text, ours.as_bytes())?, ours)))?;
    let start = text[..at].iter().rposition(|byte| b"\"'=;:( \t\n".contains(byte)).map_or(0, |before| before + 1);
    let path = &text[start..at + ours.len()];
    Some(shown(&path[memchr::memchr(b'/', path)?..]))
}
