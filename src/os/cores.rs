//! The cores that one user's shims have taken. Each core is one locked byte of a shared file, and a lock ends with its process.

use std::fs::File;

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;

use super::{Environment, allowance, runtime};

/// The cores that this process may use. Dropping this gives back those that it has taken.
pub struct Cores {
    locks: File,
    not_taken: Vec<usize>,
}

impl Cores {
    /// Returns `None` if the user has no directory of their own for the shared file.
    pub fn open(environment: &Environment) -> Option<Self> {
        let locks = File::create(runtime::directory(environment)?.join("locks")).ok()?;
        // Jobs that a scheduler has bound to other cores do not compete.
        let allowed = sched_getaffinity(Pid::from_raw(0)).ok()?;
        let numbers = (0..CpuSet::count()).filter(|&number| allowed.is_set(number) == Ok(true));
        Some(Self { locks, not_taken: numbers.take(allowance::threads(environment)).collect() })
    }

    /// Takes up to `most` more cores, and returns how many it got.
    pub fn take(&mut self, most: usize) -> usize {
        let locked =
            self.not_taken.extract_if(.., |core| fcntl(&self.locks, FcntlArg::F_SETLK(&lock_on(*core))).is_ok());
        locked.take(most).count()
    }

    /// Returns true if a core is free. It takes no lock, so it cannot keep another compile from getting that core.
    pub fn any_is_idle(&self) -> bool {
        self.not_taken.iter().any(|&number| {
            let mut lock = lock_on(number);
            fcntl(&self.locks, FcntlArg::F_GETLK(&mut lock)).is_ok() && i32::from(lock.l_type) == libc::F_UNLCK
        })
    }
}

fn lock_on(core: usize) -> libc::flock {
    libc::flock { l_type: libc::F_WRLCK as _, l_whence: libc::SEEK_SET as _, l_start: core as _, l_len: 1, l_pid: 0 }
}
