//! The files that an attempt writes. Until the outcome is known, none of them may look finished to make.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::TempPath;

use crate::nvcc::Invocation;
use crate::os::as_path;
use crate::os::descendants::Descendants;
use crate::os::supervise::Supervisor;

/// A file's inode, size and time. It changes whenever the file is written or replaced.
type Stamp = (u64, u64, i64, i64);

/// The files that a call may write, each with its stamp from before the call.
pub struct Outputs {
    files: Vec<(PathBuf, Option<Stamp>)>,
    /// The processes that may write them.
    pub writers: Descendants,
}

/// The files of one attempt, under hidden names. They are removed when this is dropped, unless they were put back.
#[derive(Default)]
pub struct SetAside(Vec<Moved>);

struct Moved {
    /// The name that the call gives the output.
    path: PathBuf,
    hidden: TempPath,
    way: Way,
}

enum Way {
    Renamed {
        from: PathBuf,
    },
    /// The output is a pipe. Or its directory cannot be written, so that the file is still there, spoilt.
    Copied,
}

/// An attempt is judged while the one before it is still set aside, so two sets of hidden names take turns.
const TURNS: usize = 2;
/// The kernel follows as many.
const MOST_LINKS: usize = 40;

impl Outputs {
    /// Lists the files that a call may write, with the state of each before the call.
    pub fn of(call: &Invocation) -> Self {
        let mut paths = call.outputs();
        paths.extend(call.output.map(|path| as_path(path).into()));
        paths.extend(call.dependency_files());
        paths.sort();
        paths.dedup();
        let files = paths.into_iter().map(|path| (path.clone(), stamp(&behind_links(&path)))).collect();
        Self { files, writers: Descendants::of_this_call() }
    }

    /// Moves what has been written out of make's sight. `number` counts the attempts that are kept for now.
    pub fn set_aside(&self, number: usize) -> io::Result<SetAside> {
        let mut moves = Vec::new();
        for (path, file) in self.written() {
            let hidden = hidden_name(path, &file, number % TURNS);
            moves.push(if fs::rename(&file, &hidden).is_ok() {
                Moved { path: path.into(), hidden: TempPath::try_from_path(hidden)?, way: Way::Renamed { from: file } }
            } else {
                let hidden =
                    tempfile::NamedTempFile::with_suffix(hidden.file_name().unwrap_or_default())?.into_temp_path();
                fs::copy(&file, &hidden)?;
                spoil(&file)?;
                Moved { path: path.into(), hidden, way: Way::Copied }
            });
        }
        Ok(SetAside(moves))
    }

    /// Like [`Self::remove`], after a kill. It also ends those of nvcc's steps that are still at work.
    pub fn withdraw(&self) {
        self.remove();
        self.writers.kill();
        self.remove();
    }

    /// Removes everything that the call has written, hidden or not.
    pub fn remove(&self) {
        for (_, file) in self.written() {
            let _ = fs::remove_file(&file).or_else(|_| spoil(&file));
        }
        for (path, _) in &self.files {
            for turn in 0..TURNS {
                let _ = fs::remove_file(hidden_name(path, &behind_links(path), turn));
            }
        }
    }

    /// Returns the outputs that have changed since the call began, each with the file that it leads to.
    fn written(&self) -> impl Iterator<Item = (&Path, PathBuf)> {
        self.files.iter().filter_map(|(path, before)| {
            let file = behind_links(path);
            let has_changed = stamp(&file).is_some_and(|now| Some(now) != *before);
            if has_changed { Some((path.as_path(), file)) } else { None }
        })
    }
}

impl SetAside {
    /// Adds what nvcc has written in place of a pipe.
    pub fn add_for_pipe(&mut self, pipe: &Path, hidden: TempPath) {
        self.0.push(Moved { path: pipe.into(), hidden, way: Way::Copied });
    }

    /// Returns where an output can be read for now.
    pub fn place_of<'a>(&'a self, output: &'a Path) -> &'a Path {
        self.0.iter().find(|moved| moved.path == output).map_or(output, |moved| &moved.hidden)
    }

    /// Moves the outputs from their hidden names to those that the build asked for.
    pub fn put_back(&mut self, supervisor: &Supervisor) -> io::Result<()> {
        for Moved { path, hidden, way } in self.0.drain(..) {
            match way {
                Way::Renamed { from } => hidden.persist(from)?,
                Way::Copied => {
                    let mut contents = File::open(&hidden)?;
                    drop(hidden);
                    supervisor.obeying_signals(|| io::copy(&mut contents, &mut File::create(path)?))?;
                }
            }
        }
        Ok(())
    }
}

/// Makes a file that cannot be removed useless to any linker, and so old that make builds it again.
fn spoil(path: &Path) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(b"\0nvcc-shim has withdrawn this output\n")?;
    // Only the file's owner may do this. Ninja takes a time of 0 for a missing file.
    let _ = file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1));
    Ok(())
}

/// Returns the file that a write to `path` goes to, even if that does not exist yet. It does not follow a link such as
/// `/dev/stdout`, which names a stream of the process.
fn behind_links(path: &Path) -> PathBuf {
    let mut file = path.to_owned();
    for _ in 0..MOST_LINKS {
        match file.read_link() {
            Ok(target) if !is_a_stream(&file) => file = file.with_file_name("").join(target),
            _ => break,
        }
    }
    file
}

fn is_a_stream(path: &Path) -> bool {
    path.starts_with("/proc") || path.starts_with("/dev/fd") || path.parent() == Some(Path::new("/dev"))
}

/// Returns `.0.nvcc-shim.k.o` for the output `k.o`, beside the `file` that it leads to. The extension stays, because the
/// reader needs it to know the format.
fn hidden_name(output: &Path, file: &Path, turn: usize) -> PathBuf {
    let mut name = OsString::from(format!(".{turn}.nvcc-shim."));
    name.push(output.file_name().unwrap_or_default());
    file.with_file_name(name)
}

/// Returns what tells whether a regular file has been rewritten: its inode, size and change time.
fn stamp(path: &Path) -> Option<Stamp> {
    let file = path.symlink_metadata().ok().filter(|file| file.is_file())?;
    Some((file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}
