//! Finds out whether a signal was sent to this process alone, or to its whole process group.
//!
//! A signal does not say so itself. This starts a second, idle process in the group. Nobody sends signals to that one
//! directly, so it gets only those that go to the group.

use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

use nix::libc;
use nix::sys::signal::Signal;
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork};

use super::descriptors::let_go_of_inherited;
use super::signals::take_pending;

/// The kernel signals the members of a group one after another, so the probe waits this long for its copy.
const MOMENT: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 2_000_000 };

pub struct GroupSignalProbe {
    socket: UnixStream,
    process: Pid,
}

impl GroupSignalProbe {
    /// Forks a child that answers whether it too has been sent a signal. The signals must be blocked, and this process
    /// must have one thread.
    pub fn start() -> io::Result<Self> {
        // The copies have descriptors above 2, so they cannot take the place of a closed standard stream.
        let (socket, mut theirs) =
            UnixStream::pair().and_then(|(one, other)| Ok((one.try_clone()?, other.try_clone()?)))?;
        // SAFETY: there is no other thread, and the child never returns.
        if let ForkResult::Parent { child } = unsafe { fork() }? {
            return Ok(Self { socket, process: child });
        }
        drop(socket);
        let_go_of_inherited();
        let mut number = [0];
        while theirs.read_exact(&mut number).is_ok() {
            let was_pending = take_pending(number[0].into(), MOMENT);
            let _ = theirs.write_all(&[was_pending.into()]);
        }
        // SAFETY: this only ends the process.
        unsafe { libc::_exit(0) }
    }

    /// Ends the probe's process now. Otherwise it ends after this process has.
    pub fn end(&self) {
        let _ = nix::sys::signal::kill(self.process, Signal::SIGKILL);
        let _ = waitpid(self.process, None);
    }

    /// Returns true if the probe's process got this signal too.
    pub fn also_got(&self, signal: c_int) -> bool {
        let (mut socket, mut answer) = (&self.socket, [0]);
        socket.write_all(&[signal as u8]).and_then(|()| socket.read_exact(&mut answer)).is_ok() && answer == [1]
    }
}
