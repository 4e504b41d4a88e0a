//! Finding installed text files that name a directory of `run`. Only one user has that directory.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::problem::Problem;
use super::{Finding, Place, Strictness};
use crate::store::Area;
use crate::text::{shown, shown_path};

/// The kinds of file that a package installs for other builds to read.
const EXTENSIONS: [&str; 4] = ["cmake", "pc", "mk", "la"];
const MAX_SIZE: u64 = 1 << 20;

/// Finds installed build files, such as CMake's exports, that name a directory which `run` made.
pub fn in_build_files(paths: &[PathBuf], is_ignored: impl Fn(&Path) -> bool) -> Vec<Finding> {
    let mut findings = Vec::new();
    for path in paths {
        let walk = WalkDir::new(path).sort_by_file_name().into_iter();
        let entries = walk.filter_entry(|entry| !is_ignored(entry.path()) && !is_build_tree(entry)).flatten();
        for file in entries.filter(is_build_file) {
            if let Some(directory) = fs::read(file.path()).ok().and_then(|text| named_directory(&text)) {
                let place = Place { file: shown_path(file.path()), ..Place::default() };
                findings.push(Problem::RunDirectoryInText(directory).finding(vec![place], Strictness::default()));
            }
        }
    }
    findings
}

/// A build tree is meant to remember the shim, so it is not searched.
fn is_build_tree(entry: &DirEntry) -> bool {
    entry.file_type().is_dir() && entry.path().join("CMakeCache.txt").exists()
}

fn is_build_file(entry: &DirEntry) -> bool {
    entry.path().extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
        && entry.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_SIZE)
}

/// Returns the first directory of `run`'s that a text names, from the root.
fn named_directory(text: &[u8]) -> Option<String> {
    let (at, ours) = Area::SEEN_BY_BUILDS
        .map(Area::place)
        .into_iter()
        .find_map(|ours| Some((memchr::memmem::find(text, ours.as_bytes())?, ours)))?;
    let start = text[..at].iter().rposition(|byte| b"\"'=;:( \t\n".contains(byte)).map_or(0, |before| before + 1);
    let path = &text[start..at + ours.len()];
    Some(shown(&path[memchr::memchr(b'/', path)?..]))
}
