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

use super::signals::{self, output_of, set_ignored};
use super::witness::Witness;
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

/// Where a child's output goes, if not where this process's does.
#[derive(Clone, Copy, Default)]
pub struct Streams<'a> {
    pub stdout: Option<BorrowedFd<'a>>,
    pub stderr: Option<BorrowedFd<'a>>,
}

pub struct Supervisor {
    awaited: SigSet,
    original_mask: SigSet,
    ignored_children: bool,
    witness: Witness,
    /// The first signal that asked this process to end.
    interrupt: Cell<Option<c_int>>,
}

#[derive(Clone, Copy)]
pub struct Exit {
    pub status: ExitStatus,
    /// Someone asked for it to end.
    pub was_interrupted: bool,
}

impl Supervisor {
    /// The process must have one thread. From here on, its signals are the child's.
    pub fn start() -> io::Result<Self> {
        let mut awaited = SigSet::all();
        FAULTS.into_iter().for_each(|signal| awaited.remove(signal));
        let original_mask = awaited.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let ignored_children = set_ignored(Signal::SIGCHLD, false);
        Ok(Self { awaited, original_mask, ignored_children, witness: Witness::start()?, interrupt: Cell::new(None) })
    }

    pub fn run(&self, command: &Command, streams: Streams) -> io::Result<Exit> {
        self.wait(self.spawn(command, streams)?)
    }

    pub fn spawn(&self, command: &Command, streams: Streams) -> io::Result<Pid> {
        tracing::debug!("running {command}");
        // SAFETY: no other thread runs at this time, and the child never returns.
        if let ForkResult::Parent { child } = unsafe { fork() }? {
            return Ok(child);
        }
        set_ignored(Signal::SIGCHLD, self.ignored_children);
        let _ = streams.stdout.map(unistd::dup2_stdout);
        let _ = streams.stderr.map(unistd::dup2_stderr);
        let _ = set_pdeathsig(Signal::SIGKILL).and(self.original_mask.thread_set_mask());
        say(exec(command.program, &command.argv, &command.environment));
        // SAFETY: this only ends the process.
        unsafe { libc::_exit(CANNOT_RUN) }
    }

    pub fn wait(&self, child: Pid) -> io::Result<Exit> {
        let mut was_interrupted = false;
        loop {
            let signal = signals::wait_for(&self.awaited)?;
            if signal != libc::SIGCHLD {
                was_interrupted |= self.note_interrupt(signal);
                self.pass_on(signal, child);
                continue;
            }
            match news_of(child).map(|status| (status, status.stopped_signal().map(Signal::try_from))) {
                Some((_, Some(Ok(signal)))) => stop_as(child, signal),
                Some((status, _)) => return Ok(Exit { status, was_interrupted }),
                None => {}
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

    /// Returns true if the signal asks this process to end. One that the caller ignores, as `nohup` does, asks nothing.
    fn note_interrupt(&self, signal: c_int) -> bool {
        let is_interrupt = INTERRUPTS.contains(&signal) && !signals::is_ignored(signal);
        if is_interrupt && self.interrupt.get().is_none() {
            self.interrupt.set(Some(signal));
        }
        is_interrupt
    }

    fn pass_on(&self, signal: c_int, child: Pid) {
        let (to_group, own_group) = (self.witness.also_got(signal), own_group_of(child));
        // `fg` gave the terminal to this group, and an interactive shell has made one of its own.
        if let Some(group) = own_group.filter(|_| signal == libc::SIGCONT)
            && unistd::tcgetpgrp(io::stdin()) == Ok(getpgrp())
        {
            let _ = unistd::tcsetpgrp(io::stdin(), group);
        }
        if !to_group || own_group.is_some() {
            signals::send(child, signal);
        }
    }

    /// Ends as the child ended.
    pub fn finish(&self, status: ExitStatus) -> ! {
        self.witness.end();
        if let Some(number) = status.signal() {
            // The child's core dump must not be overwritten.
            let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
            signals::die_of(number);
        }
        process::exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
    }
}

/// Reaps every other child on the way: a container's first process gets the orphans.
fn news_of(child: Pid) -> Option<ExitStatus> {
    let (mut raw, mut news) = (0, None);
    // SAFETY: `raw` is valid for the call. nix's own function fails on a death by a real-time signal.
    while let process @ 1.. = unsafe { libc::waitpid(-1, &mut raw, libc::WNOHANG | libc::WUNTRACED) } {
        if process == child.as_raw() {
            news = Some(ExitStatus::from_raw(raw));
        }
    }
    news
}

fn own_group_of(child: Pid) -> Option<Pid> {
    getpgid(Some(child)).ok().filter(|&group| group != getpgrp())
}

/// Stops, so that the caller's job control sees it. Whoever aims SIGSTOP at the child alone will wake only the child.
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

    /// Runs it to its end, with none of the care for signals that a compile gets.
    pub fn output(&self) -> io::Result<process::Output> {
        let text = |word: &Word| OsStr::from_bytes(word.to_bytes());
        let variables =
            self.environment.starting_with("").map(|(name, value)| (OsStr::from_bytes(name), OsStr::from_bytes(value)));
        let mut command = process::Command::new(text(&self.program));
        output_of(command.arg0(text(&self.argv[0])).args(self.argv[1..].iter().map(text)).env_clear().envs(variables))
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
