//! The cores that one user's shims have taken. Each core is one slot of a shared lock file.

use std::time::Duration;

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;

use super::{allowance, jobserver, shared_directory};
use crate::os::Environment;
use crate::store::{LockFile, LockState, Sharing};

/// A parallel build starts its jobs together, and each must get a core before any takes a second. So a core counts as
/// idle only after this many looks.
const LOOKS: usize = 20;
const BETWEEN_LOOKS: Duration = Duration::from_millis(5);

/// Who takes a token from make for each further thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Jobserver {
    UsedByShim,
    UsedByNvcc,
}

/// The cores of one compile. They are given back when this is dropped.
pub struct CoreShare {
    pub count: usize,
    _tokens: Vec<::jobserver::Acquired>,
    _cores: Cores,
}

impl CoreShare {
    /// Takes one core, and up to `most_extra` idle ones. Returns `None` if the user has no directory for the lock file.
    pub fn take(most_extra: usize, tokens: Jobserver, environment: &Environment) -> Option<Self> {
        let mut cores = Cores::open(environment)?;
        let make = if tokens == Jobserver::UsedByShim { jobserver::connect(environment) } else { None };
        let mut count = cores.take(1);
        let mut tokens = Vec::new();
        if most_extra > 0 && stays_idle(&cores, make.as_ref()) {
            match make {
                None => count += cores.take(most_extra + 1 - count),
                // `make -j64` has more tokens than there are cores, so a thread needs one of each.
                Some(make) => {
                    tokens.extend(std::iter::from_fn(|| make.try_acquire().ok()?).take(most_extra));
                    count += cores.take(tokens.len());
                    tokens.truncate(count.saturating_sub(1));
                }
            }
        }
        Some(Self { count, _tokens: tokens, _cores: cores })
    }
}

/// The cores that this process may use.
struct Cores {
    locks: LockFile,
    not_taken: Vec<u32>,
}

impl Cores {
    fn open(environment: &Environment) -> Option<Self> {
        let locks = LockFile::create(&shared_directory::make(environment)?.join("locks")).ok()?;
        // Jobs that a scheduler has bound to other cores do not compete.
        let allowed = sched_getaffinity(Pid::from_raw(0)).ok()?;
        let numbers = (0..CpuSet::count()).filter(|&number| allowed.is_set(number) == Ok(true));
        Some(Self { locks, not_taken: numbers.take(allowance::threads(environment)).map(|core| core as u32).collect() })
    }

    /// Takes up to `most` more cores, and returns how many it got. Without locks it gets none.
    fn take(&mut self, most: usize) -> usize {
        let locked =
            self.not_taken.extract_if(.., |core| self.locks.try_lock(*core, Sharing::Exclusive) == LockState::Free);
        locked.take(most).count()
    }

    fn any_is_idle(&self) -> bool {
        self.not_taken.iter().any(|&core| self.locks.state(core) == LockState::Free)
    }
}

/// Returns true if a core stays idle for a while. It returns at once if none is, so that a busy build does not wait.
fn stays_idle(cores: &Cores, make: Option<&::jobserver::Client>) -> bool {
    for _ in 0..LOOKS {
        let has_token = make.is_none_or(|make| make.available().is_ok_and(|tokens| tokens > 0));
        if !has_token || !cores.any_is_idle() {
            return false;
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
    true
}
