//! Signal dispositions, read and changed without losing what the caller set.

use std::ffi::c_int;
use std::io;
use std::process::{Command, Output};

use nix::libc;
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::unistd::Pid;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Disposition {
    Default,
    Ignored,
}

/// Sets what a signal does, and returns what it did before.
pub fn set_disposition(which: Signal, disposition: Disposition) -> Disposition {
    let handler = if disposition == Disposition::Ignored { SigHandler::SigIgn } else { SigHandler::SigDfl };
    // SAFETY: the one handler function of this program is for SIGBUS, so none is registered, lost or called here.
    match unsafe { signal(which, handler) } {
        Ok(SigHandler::SigIgn) => Disposition::Ignored,
        _ => Disposition::Default,
    }
}

pub fn is_ignored(number: c_int) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(number, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Runs `write` so that a broken pipe or a file size limit is an error and not the death of the process.
pub fn surviving_failed_writes<T>(write: impl FnOnce() -> T) -> T {
    let before = [Signal::SIGPIPE, Signal::SIGXFSZ].map(|which| (which, set_disposition(which, Disposition::Ignored)));
    let result = write();
    for (which, disposition) in before {
        // A signal that is blocked stays pending even while it is ignored. Ignoring it once more discards it.
        set_disposition(which, Disposition::Ignored);
        set_disposition(which, disposition);
    }
    result
}

/// Does what `Command::output` does, even if SIGCHLD is ignored, which would make waiting fail.
pub fn output_of(command: &mut Command) -> io::Result<Output> {
    let before = set_disposition(Signal::SIGCHLD, Disposition::Default);
    let output = command.output();
    set_disposition(Signal::SIGCHLD, before);
    output
}

/// Waits for one of a set of blocked signals. It returns a number, because nix has no names for real-time signals.
pub fn wait_for(set: &SigSet) -> io::Result<c_int> {
    let mut number = 0;
    // SAFETY: both references are valid for the call.
    match unsafe { libc::sigwait(set.as_ref(), &mut number) } {
        0 => Ok(number),
        error => Err(io::Error::from_raw_os_error(error)),
    }
}

/// Returns true if a blocked signal is pending or arrives within `moment`, and takes it.
pub fn take_pending(number: c_int, moment: libc::timespec) -> bool {
    let mut set = *SigSet::empty().as_ref();
    // SAFETY: the references are valid for both calls, and no information is asked for.
    unsafe { libc::sigaddset(&mut set, number) == 0 && libc::sigtimedwait(&set, std::ptr::null_mut(), &moment) > 0 }
}

pub fn send(process: Pid, number: c_int) {
    // SAFETY: this only sends a signal.
    unsafe { libc::kill(process.as_raw(), number) };
}

/// Ends this process with a signal. It returns only if the signal cannot do that, as in a container's first process.
pub fn die_of(number: c_int) {
    let mut set = *SigSet::empty().as_ref();
    // SAFETY: the references are valid for the calls, and no handler is registered.
    unsafe {
        libc::signal(number, libc::SIG_DFL);
        libc::sigaddset(&mut set, number);
        libc::sigprocmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
        libc::raise(number);
    }
}
