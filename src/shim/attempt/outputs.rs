//! The files that an attempt writes. Until the outcome is known, none of them may look finished to make.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::nvcc::Invocation;
use crate::os::as_path;

/// A file's inode, size and time. It changes whenever the file is written or replaced.
type Stamp = (u64, u64, i64, i64);

/// The files that a call may write, each with its stamp from before the call.
pub struct Outputs(Vec<(PathBuf, Option<Stamp>)>);

/// The files of one attempt, under hidden names. They are removed when this is dropped, unless they were put back.
#[derive(Default)]
pub struct SetAside(Vec<Moved>);

struct Moved {
    path: PathBuf,
    hidden: PathBuf,
}

/// An attempt is judged while the one before it is still set aside, so two sets of hidden names take turns.
const TURNS: usize = 2;

impl Outputs {
    /// Lists the files that a call may write, with the state of each before the call.
    pub fn of(call: &Invocation) -> Self {
        let mut paths = call.outputs();
        paths.extend(call.output.map(|path| as_path(path).into()));
        paths.extend(call.dependency_files());
        paths.sort();
        paths.dedup();
        Self(paths.into_iter().map(|path| (path.clone(), stamp(&path))).collect())
    }

    /// Moves what has been written out of make's sight. `number` counts the attempts that are kept for now.
    pub fn set_aside(&self, number: usize) -> SetAside {
        let mut moves = Vec::new();
        for path in self.written() {
            let hidden = hidden_name(path, number % TURNS);
            // In a directory that cannot be written, the file stays where it is.
            let hidden = if fs::rename(path, &hidden).is_ok() { hidden } else { path.into() };
            moves.push(Moved { path: path.into(), hidden });
        }
        SetAside(moves)
    }

    /// Removes everything that the call has written, hidden or not.
    pub fn remove(&self) {
        let hidden = self.0.iter().flat_map(|(path, _)| (0..TURNS).map(|turn| hidden_name(path, turn)));
        for path in self.written().map(PathBuf::from).chain(hidden) {
            let _ = fs::remove_file(path);
        }
    }

    /// Returns the files that have changed since the call began.
    fn written(&self) -> impl Iterator<Item = &Path> {
        let changed = self.0.iter().filter(|(path, before)| stamp(path).is_some_and(|now| Some(now) != *before));
        changed.map(|(path, _)| path.as_path())
    }
}

impl SetAside {
    /// Returns where an output can be read for now.
    pub fn place_of<'a>(&'a self, output: &'a Path) -> &'a Path {
        self.0.iter().find(|moved| moved.path == output).map_or(output, |moved| &moved.hidden)
    }

    /// Moves the outputs from their hidden names to those that the build asked for.
    pub fn put_back(&mut self) -> io::Result<()> {
        for Moved { path, hidden } in self.0.iter().filter(|moved| moved.hidden != moved.path) {
            fs::rename(hidden, path)?;
        }
        self.0.clear();
        Ok(())
    }
}

impl Drop for SetAside {
    fn drop(&mut self) {
        for moved in self.0.iter().filter(|moved| moved.hidden != moved.path) {
            let _ = fs::remove_file(&moved.hidden);
        }
    }
}

/// Returns `.0.nvcc-shim.k.o` for `k.o`. The extension stays, because the reader needs it to know the format.
fn hidden_name(path: &Path, turn: usize) -> PathBuf {
    let mut name = OsString::from(format!(".{turn}.nvcc-shim."));
    name.push(path.file_name().unwrap_or_default());
    path.with_file_name(name)
}

/// Returns what tells whether a regular file has been rewritten: its inode, size and change time.
fn stamp(path: &Path) -> Option<Stamp> {
    let file = path.symlink_metadata().ok().filter(|file| file.is_file())?;
    Some((file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}
