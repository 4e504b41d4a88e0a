//! Running a program as a child, so that from outside it looks as if this process had become it.

use std::cell::Cell;
use std::ffi::{OsStr, c_int};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, ExitStatus};

use nix::libc;
use nix::sys::prctl::set_pdeathsig;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, SigmaskHow, Signal, raise};
use nix::unistd::{self, ForkResult, Pid, fork, getpgid, getpgrp};

use super::group_signal_probe::GroupSignalProbe;
use super::signals::{self, Disposition, output_of, set_disposition};
use super::{Environment, Word, exec, say};

/// The status of a child whose program could not be run, as in a shell.
const CANNOT_RUN: i32 = 126;
const FAULTS: [Signal; 5] = [Signal::SIGSEGV, Signal::SIGBUS, Signal::SIGFPE, Signal::SIGILL, Signal::SIGTRAP];
const INTERRUPTS: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

/// A program, with all that `execve` needs.
#[derive(Clone)]
pub struct Command {
    pub program: Word,
    pub argv: Vec<Word>,
    pub environment: Environment,
}

/// Where a child's output goes. `None` leaves it this process's stream.
#[derive(Clone, Copy, Default)]
pub struct Streams<'a> {
    pub stdout: Option<BorrowedFd<'a>>,
    pub stderr: Option<BorrowedFd<'a>>,
}

pub struct Supervisor {
    awaited: SigSet,
    original_mask: SigSet,
    original_sigchld: Disposition,
    group_probe: GroupSignalProbe,
    /// The first signal that asked this process to end.
    interrupt: Cell<Option<c_int>>,
}

#[derive(Clone, Copy)]
pub struct Exit {
    pub status: ExitStatus,
    /// A signal such as Ctrl-C asked the child to end.
    pub was_interrupted: bool,
}

impl Supervisor {
    /// Starts to catch signals, so that they can be passed on to a child. The process must have one thread.
    pub fn start() -> io::Result<Self> {
        let mut awaited = SigSet::all();
        for signal in FAULTS {
            awaited.remove(signal);
        }
        let original_mask = awaited.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let original_sigchld = set_disposition(Signal::SIGCHLD, Disposition::Default);
        let group_probe = GroupSignalProbe::start()?;
        Ok(Self { awaited, original_mask, original_sigchld, group_probe, interrupt: Cell::new(None) })
    }

    pub fn run(&self, command: &Command, streams: Streams) -> io::Result<Exit> {
        self.wait(self.spawn(command, streams)?)
    }

    /// Starts a command with the signal settings that this process began with. It is killed if this process dies.
    pub fn spawn(&self, command: &Command, streams: Streams) -> io::Result<Pid> {
        tracing::debug!("running {command}");
        // SAFETY: no other thread runs at this time, and the child never returns.
        if let ForkResult::Parent { child } = unsafe { fork() }? {
            return Ok(child);
        }
        set_disposition(Signal::SIGCHLD, self.original_sigchld);
        let _ = streams.stdout.map(unistd::dup2_stdout);
        let _ = streams.stderr.map(unistd::dup2_stderr);
        let _ = set_pdeathsig(Signal::SIGKILL).and(self.original_mask.thread_set_mask());
        say(exec(command.program, &command.argv, &command.environment));
        // SAFETY: this only ends the process.
        unsafe { libc::_exit(CANNOT_RUN) }
    }

    /// Waits for the child to end. Meanwhile it passes signals on to the child, and stops when the child stops.
    pub fn wait(&self, child: Pid) -> io::Result<Exit> {
        let mut was_interrupted = false;
        loop {
            let signal = signals::wait_for(&self.awaited)?;
            if signal != libc::SIGCHLD {
                was_interrupted |= self.note_interrupt(signal);
                self.pass_on(signal, child);
                continue;
            }
            let Some(status) = changed_status(child) else { continue };
            match status.stopped_signal().map(Signal::try_from) {
                Some(Ok(signal)) => stop_as(child, signal),
                _ => return Ok(Exit { status, was_interrupted }),
            }
        }
    }

    /// Returns the status to end with, if a signal has asked this process to end. That may also have come while no
    /// child was running.
    pub fn interruption(&self) -> Option<ExitStatus> {
        for signal in INTERRUPTS {
            if signals::take_pending(signal, libc::timespec { tv_sec: 0, tv_nsec: 0 }) {
                self.note_interrupt(signal);
            }
        }
        self.interrupt.get().map(ExitStatus::from_raw)
    }

    /// Does work that may block for ever, such as writing to a pipe. A signal ends this process meanwhile.
    pub fn obeying_signals<T>(&self, work: impl FnOnce() -> T) -> T {
        let _ = self.original_mask.thread_set_mask();
        let result = work();
        let _ = self.awaited.thread_block();
        result
    }

    /// Returns true if the signal asks this process to end. One that the caller ignores, as `nohup` does, asks nothing.
    fn note_interrupt(&self, signal: c_int) -> bool {
        let is_interrupt = INTERRUPTS.contains(&signal) && !signals::is_ignored(signal);
        if is_interrupt && self.interrupt.get().is_none() {
            self.interrupt.set(Some(signal));
        }
        is_interrupt
    }

    /// Sends a signal on to the child, unless the child has had it already as a member of this process group.
    fn pass_on(&self, signal: c_int, child: Pid) {
        let was_sent_to_group = self.group_probe.also_got(signal);
        let childs_own_group = own_group_of(child);
        // `fg` gives the terminal to this group, but a child that is an interactive shell has made a group of its own.
        if signal == libc::SIGCONT
            && let Some(group) = childs_own_group
            && unistd::tcgetpgrp(io::stdin()) == Ok(getpgrp())
        {
            let _ = unistd::tcsetpgrp(io::stdin(), group);
        }
        if !was_sent_to_group || childs_own_group.is_some() {
            signals::send(child, signal);
        }
    }

    /// Ends this process with the same exit code or signal as `status`.
    pub fn finish(&self, status: ExitStatus) -> ! {
        self.group_probe.end();
        if let Some(number) = status.signal() {
            // The child's core dump must not be overwritten.
            let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
            signals::die_of(number);
        }
        process::exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
    }
}

/// Returns the child's status if it has ended or stopped. This also reaps orphans, which a container's first process inherits.
fn changed_status(child: Pid) -> Option<ExitStatus> {
    let (mut raw, mut status) = (0, None);
    // SAFETY: `raw` is valid for the call. nix's own function fails on a death by a real-time signal.
    while let process @ 1.. = unsafe { libc::waitpid(-1, &mut raw, libc::WNOHANG | libc::WUNTRACED) } {
        if process == child.as_raw() {
            status = Some(ExitStatus::from_raw(raw));
        }
    }
    status
}

fn own_group_of(child: Pid) -> Option<Pid> {
    getpgid(Some(child)).ok().filter(|&group| group != getpgrp())
}

/// Stops this process as the child has stopped, so that the shell's job control sees it. It does not follow a SIGSTOP
/// that was aimed at the child alone, because the sender will wake only the child.
fn stop_as(child: Pid, signal: Signal) {
    if signal != Signal::SIGSTOP || own_group_of(child).is_some() {
        let only = SigSet::from(signal);
        let _ = raise(signal).and(only.thread_unblock()).and(only.thread_block());
    }
}

impl Command {
    /// `argv[0]` is the program.
    pub fn new(argv: Vec<Word>, environment: Environment) -> Self {
        Self { program: argv[0], argv, environment }
    }

    /// Runs the command to its end and collects its output. It passes on no signals.
    pub fn output(&self) -> io::Result<process::Output> {
        let mut command = process::Command::new(OsStr::from_bytes(self.program.to_bytes()));
        command.arg0(OsStr::from_bytes(self.argv[0].to_bytes()));
        command.args(self.argv[1..].iter().map(|word| OsStr::from_bytes(word.to_bytes())));
        command.env_clear();
        for (name, value) in self.environment.starting_with("") {
            command.env(OsStr::from_bytes(name), OsStr::from_bytes(value));
        }
        output_of(&mut command)
    }

    pub fn exec(&self) -> super::ExecError {
        tracing::debug!("running {self}");
        exec(self.program, &self.argv, &self.environment)
    }
}

impl std::fmt::Display for Command {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .write_str(&crate::text::joined(self.argv.iter().map(|word| crate::text::for_shell(word.to_bytes())), " "))
    }
}
