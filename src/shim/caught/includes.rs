//! Keeping mirrors out of debug information, which records the directories of headers as the command line names them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::os::{Word, as_path, list_directory, path_bytes, word};
use crate::store::Area;

const OPTIONS: [&[u8]; 5] = [b"-I=", b"-I", b"-isystem=", b"-isystem", b"--include-path="];

/// Puts the toolkit's own directory in place of each include directory that only mirrors it.
pub fn name_real_directories(arguments: &mut [Word]) {
    for index in 1..arguments.len() {
        let (before, argument) = (arguments[index - 1].to_bytes(), arguments[index].to_bytes());
        if !Area::is_seen_by_builds(argument) {
            continue;
        }
        let attached = OPTIONS.into_iter().find(|option| argument.starts_with(option));
        let Some(option) = attached.or(OPTIONS.contains(&before).then_some(b"")) else { continue };
        if let Some(real) = real_directory(as_path(&argument[option.len()..])) {
            arguments[index] = word([option, path_bytes(&real)].concat());
        }
    }
}

/// Returns `None` for a mirror that joins several directories, since no one of them would do.
fn real_directory(mirrored: &Path) -> Option<PathBuf> {
    let mirrored = mirrored.canonicalize().ok()?;
    if !Area::is_seen_by_builds(path_bytes(&mirrored)) {
        return Some(mirrored);
    }
    let mut directories = BTreeSet::new();
    for link in list_directory(&mirrored) {
        directories.insert(mirrored.join(link.read_link().ok()?).with_file_name(""));
    }
    let [only] = Vec::from_iter(directories).try_into().ok()?;
    // A prefix that the toolkit shares has other headers too, which the build must not come to see.
    let has_the_same_files = list_directory(&only).len() == list_directory(&mirrored).len();
    if has_the_same_files { only.canonicalize().ok() } else { None }
}
