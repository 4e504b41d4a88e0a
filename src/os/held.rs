//! A child's output, held back until it is known whether anyone should see it.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd};

use nix::pty::OpenptyResult;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::fstat;
use nix::sys::termios::{OutputFlags, tcgetattr};

use super::signals::surviving_failed_writes;
use super::supervise::{Command, Exit, Streams, Supervisor};

/// Makes a file in memory. Its descriptor is above 2, so it cannot take the place of a closed standard stream.
pub fn memory_file() -> io::Result<File> {
    File::from(memfd_create(c"nvcc-shim", MFdFlags::MFD_CLOEXEC)?).try_clone()
}

/// Reads a file from its start, wherever its offset is.
pub fn contents(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
    Ok(bytes)
}

/// Receives a child's stdout or stderr. If the real stream is a terminal, so is this, and compilers keep their colours.
struct Channel {
    childs_end: File,
    terminal: Option<File>,
}

impl Channel {
    /// Returns a channel to stand in for `stream`: a terminal if that is one, so that colours stay, or else a file in
    /// memory.
    fn like(stream: BorrowedFd) -> io::Result<Self> {
        let Some(pty) = terminal_like(stream) else { return Ok(Self { childs_end: memory_file()?, terminal: None }) };
        Ok(Self { childs_end: pty.slave.try_clone()?.into(), terminal: Some(pty.master.try_clone()?.into()) })
    }

    /// Starts to read what the child writes. The returned function gives all of it, once the child has ended.
    fn collect(self) -> Box<dyn FnOnce() -> Vec<u8>> {
        let Some(mut terminal) = self.terminal else {
            return Box::new(move || contents(&self.childs_end).unwrap_or_default());
        };
        let reader = std::thread::spawn(move || {
            // Reading a terminal ends with an error, and not with an end of file.
            let mut bytes = Vec::new();
            let _ = terminal.read_to_end(&mut bytes);
            bytes
        });
        Box::new(move || reader.join().unwrap_or_default())
    }
}

/// Opens a terminal with the modes of `stream`. Returns `None` if `stream` is no terminal.
fn terminal_like(stream: BorrowedFd) -> Option<OpenptyResult> {
    let mut modes = tcgetattr(stream).ok()?;
    // The real terminal translates line ends when the output is released.
    modes.output_flags.remove(OutputFlags::OPOST);
    nix::pty::openpty(None, &modes).ok()
}

/// Returns the device and inode behind a stream, or `None` if it is closed.
fn identity(stream: BorrowedFd) -> Option<(u64, u64)> {
    fstat(stream).ok().map(|file| (file.st_dev, file.st_ino))
}

#[derive(Default)]
pub struct Held {
    stdout: Vec<u8>,
    /// If stdout and stderr lead to the same place, this has both, in their order.
    pub stderr: Vec<u8>,
}

impl Held {
    /// Runs a command to its end, and holds back what it prints. If stdout and stderr go to one place, their order is
    /// kept.
    pub fn run(supervisor: &Supervisor, command: &Command) -> io::Result<(Exit, Self)> {
        let stderr = Channel::like(io::stderr().as_fd())?;
        let stdout_identity = identity(io::stdout().as_fd());
        let is_separate = stdout_identity.is_some() && stdout_identity != identity(io::stderr().as_fd());
        let stdout = if is_separate { Some(Channel::like(io::stdout().as_fd())?) } else { None };
        let mut streams = Streams { stdout: None, stderr: Some(stderr.childs_end.as_fd()) };
        // A stdout that is closed stays closed for the child.
        if stdout_identity.is_some() {
            streams.stdout = Some(stdout.as_ref().unwrap_or(&stderr).childs_end.as_fd());
        }
        let child = supervisor.spawn(command, streams)?;
        let (stdout, stderr) = (stdout.map(Channel::collect), stderr.collect());
        let exit = supervisor.wait(child)?;
        Ok((exit, Self { stdout: stdout.map(|collected| collected()).unwrap_or_default(), stderr: stderr() }))
    }

    pub fn discard_stdout(&mut self) {
        self.stdout.clear();
    }

    /// Prints the held output. This fails only if stdout cannot be written.
    pub fn release(&self) -> io::Result<()> {
        surviving_failed_writes(|| {
            let printed = io::stdout().write_all(&self.stdout).and_then(|()| io::stdout().flush());
            let _ = io::stderr().write_all(&self.stderr);
            printed
        })
    }
}
