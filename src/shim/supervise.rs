//! Running nvcc as a child, so that from outside it looks as if the shim had become it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, ExitStatus};

use nix::errno::Errno;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill, raise};
use nix::unistd::Pid;

use super::{Command, ShimError};
use crate::os::signals::{set_ignored, surviving_failed_writes};
use crate::os::{ExecError, Word};

const FORWARDED: [Signal; 7] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
];

pub struct Supervisor {
    /// SIGCHLD, and the signals that would have ended the caller's nvcc.
    awaited: SigSet,
    original_mask: SigSet,
    /// The two dispositions that waiting and spawning change, as the caller had them.
    originally_ignored: [(Signal, bool); 2],
}

/// One finished run of nvcc, with what it printed held back.
pub struct Outcome {
    status: ExitStatus,
    forwarded: Option<Signal>,
    stdout: File,
    stderr: File,
}

impl Outcome {
    pub fn succeeded(&self) -> bool {
        self.status.success()
    }

    pub fn was_interrupted(&self) -> bool {
        self.forwarded.is_some() || self.status.signal().is_some()
    }
}

fn is_ignored(signal: Signal) -> bool {
    let ignored = set_ignored(signal, false);
    set_ignored(signal, ignored);
    ignored
}

impl Supervisor {
    pub fn start() -> io::Result<Self> {
        let original_mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let originally_ignored =
            [(Signal::SIGPIPE, is_ignored(Signal::SIGPIPE)), (Signal::SIGCHLD, set_ignored(Signal::SIGCHLD, false))];
        let fatal = FORWARDED.into_iter().filter(|&signal| !original_mask.contains(signal) && !is_ignored(signal));
        let awaited: SigSet = fatal.chain([Signal::SIGCHLD]).collect();
        (original_mask | awaited).thread_set_mask()?;
        Ok(Self { awaited, original_mask, originally_ignored })
    }

    pub fn run(&self, command: &Command) -> Result<Outcome, ShimError> {
        tracing::debug!("trying {command}");
        let (stdout, stderr) = (held_output()?, held_output()?);
        let text = |word: &Word| OsStr::from_bytes(word.to_bytes());
        let mut process = process::Command::new(text(&command.argv[0]));
        process.args(command.argv[1..].iter().map(text)).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        process.env_clear().envs(
            command
                .environment
                .starting_with("")
                .map(|(name, value)| (OsStr::from_bytes(name), OsStr::from_bytes(value))),
        );
        let (mask, ignored) = (self.original_mask, self.originally_ignored);
        let restore = move || {
            for (signal, ignored) in ignored {
                set_ignored(signal, ignored);
            }
            set_pdeathsig(Signal::SIGKILL)?;
            Ok(mask.thread_set_mask()?)
        };
        // SAFETY: between fork and exec, `restore` makes only async-signal-safe calls and allocates nothing.
        let spawned = unsafe { process.pre_exec(restore) }.spawn();
        let mut child = spawned
            .map_err(|cause| ExecError::new(command.argv[0], Errno::from_raw(cause.raw_os_error().unwrap_or(0))))?;
        let mut forwarded = None;
        loop {
            match (self.awaited.wait().map_err(io::Error::from)?, child.try_wait()?) {
                (Signal::SIGCHLD, None) => {}
                (signal, None) => {
                    forwarded = Some(signal);
                    let _ = kill(Pid::from_raw(child.id() as i32), signal);
                }
                (signal, Some(status)) => {
                    forwarded = forwarded.or(Some(signal).filter(|&signal| signal != Signal::SIGCHLD));
                    return Ok(Outcome { status, forwarded, stdout, stderr });
                }
            }
        }
    }

    /// Prints what nvcc printed, and ends as it ended.
    pub fn finish(self, mut outcome: Outcome) -> ! {
        let _ = self.original_mask.thread_set_mask();
        let _ = surviving_failed_writes(|| {
            outcome.stderr.rewind().and_then(|()| io::copy(&mut outcome.stderr, &mut io::stderr()))
        });
        let printed = outcome
            .stdout
            .rewind()
            .and_then(|()| io::copy(&mut outcome.stdout, &mut io::stdout()))
            .and_then(|_| io::Write::flush(&mut io::stdout()));
        if let Some(signal) = outcome.status.signal().and_then(|number| Signal::try_from(number).ok()) {
            set_ignored(signal, false);
            let _ = SigSet::from(signal).thread_unblock().and_then(|()| raise(signal));
        }
        if let (Err(cause), true) = (printed, outcome.succeeded()) {
            crate::os::say(format_args!("cannot write nvcc's output: {cause}"));
            process::exit(1);
        }
        process::exit(outcome.status.code().unwrap_or(128 + outcome.status.signal().unwrap_or(0)))
    }
}

/// A file in memory. Its copy has a descriptor above 2, so it cannot take the place of a closed standard stream.
fn held_output() -> io::Result<File> {
    File::from(memfd_create(c"nvcc output", MFdFlags::MFD_CLOEXEC)?).try_clone()
}
