//! Signal dispositions, read and changed without losing what the caller set.

use std::ffi::c_int;
use std::io;
use std::process::{Command, Output};

use nix::libc;
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::unistd::Pid;

/// Sets a signal to be ignored or to its default, and tells whether it was ignored before.
pub fn set_ignored(which: Signal, ignored: bool) -> bool {
    let handler = if ignored { SigHandler::SigIgn } else { SigHandler::SigDfl };
    // SAFETY: the one handler function of this program is for SIGBUS, so none is registered, lost or called here.
    matches!(unsafe { signal(which, handler) }, Ok(SigHandler::SigIgn))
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
    let before = [Signal::SIGPIPE, Signal::SIGXFSZ].map(|which| (which, set_ignored(which, true)));
    let result = write();
    for (which, was_ignored) in before {
        set_ignored(which, was_ignored);
    }
    result
}

/// `Command::output`, also for a caller that ignores SIGCHLD and so could not wait.
pub fn output_of(command: &mut Command) -> io::Result<Output> {
    let was_ignored = set_ignored(Signal::SIGCHLD, false);
    let output = command.output();
    set_ignored(Signal::SIGCHLD, was_ignored);
    output
}

/// Waits for one of a set that is blocked. nix knows no real-time signals, so this gives the number.
pub fn wait_for(set: &SigSet) -> io::Result<c_int> {
    let mut number = 0;
    // SAFETY: both references are valid for the call.
    match unsafe { libc::sigwait(set.as_ref(), &mut number) } {
        0 => Ok(number),
        error => Err(io::Error::from_raw_os_error(error)),
    }
}

/// Takes a blocked signal, if it is pending or comes within `moment`.
pub fn take_pending(number: c_int, moment: libc::timespec) -> bool {
    let mut set = *SigSet::empty().as_ref();
    // SAFETY: the references are valid for both calls, and no information is asked for.
    unsafe { libc::sigaddset(&mut set, number) == 0 && libc::sigtimedwait(&set, std::ptr::null_mut(), &moment) > 0 }
}

pub fn send(process: Pid, number: c_int) {
    // SAFETY: this only sends a signal.
    unsafe { libc::kill(process.as_raw(), number) };
}

/// Returns only where the signal cannot end this process, as in a container's first.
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
