//! A process that cleans up after this one, if this one is killed before it can.

use std::io::{self, PipeWriter, Read, Write};

use nix::libc;
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork, setsid};

use super::descriptors::let_go_of_inherited;
use super::signals::surviving_failed_writes;

/// The janitor reads a pipe. A byte dismisses it, and the end of the pipe means that this process has died.
pub struct Janitor {
    pipe: PipeWriter,
    process: Pid,
}

impl Janitor {
    /// Forks a child that runs `clean_up` if this process dies before it has dismissed the child. This process must
    /// have one thread.
    pub fn start(clean_up: impl FnOnce()) -> io::Result<Self> {
        // The copies have descriptors above 2, so they cannot take the place of a closed standard stream.
        let (mut reader, pipe) =
            io::pipe().and_then(|(reader, writer)| Ok((reader.try_clone()?, writer.try_clone()?)))?;
        // SAFETY: there is no other thread, and the child never returns.
        if let ForkResult::Parent { child } = unsafe { fork() }? {
            return Ok(Self { pipe, process: child });
        }
        drop(pipe);
        // In a session of its own, it survives a kill of the build's whole process group.
        let _ = setsid();
        let_go_of_inherited();
        if reader.read_exact(&mut [0]).is_err() {
            clean_up();
        }
        // SAFETY: this only ends the process.
        unsafe { libc::_exit(0) }
    }

    /// Tells the janitor that there is nothing to clean up, and waits for it to end.
    pub fn dismiss(mut self) {
        let _ = surviving_failed_writes(|| self.pipe.write_all(&[0]));
        let _ = waitpid(self.process, None);
    }
}
