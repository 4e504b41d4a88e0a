//! The processes that one call has started, found by a mark in their environment. nvcc's steps outlive a kill of nvcc,
//! and would still write their files.

use std::time::{Duration, SystemTime};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getsid};

use super::{Environment, processes, variables};

/// A process shows no environment while it starts another program, so one look that finds nothing is not enough.
const EMPTY_LOOKS: usize = 2;
const BETWEEN_LOOKS: Duration = Duration::from_millis(5);
/// A process that waits for a dead file server cannot be killed.
const MOST_LOOKS: usize = 400;

pub struct Descendants {
    /// No other call has this.
    mark: String,
    session: Option<Pid>,
}

impl Descendants {
    pub fn of_this_call() -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self { mark: format!("{}-{}", std::process::id(), now.as_nanos()), session: getsid(None).ok() }
    }

    /// Makes the program that gets this environment one of them, and whatever it starts.
    pub fn include(&self, environment: &mut Environment) {
        environment.append(variables::CALLS, &self.mark);
    }

    fn is_one(&self, process: i32) -> bool {
        let marks = processes::variable_of(process, variables::CALLS).unwrap_or_default();
        std::env::split_paths(&marks).any(|mark| mark.as_os_str() == self.mark.as_str())
    }

    /// Kills them all, and returns once they are gone. It spares a server, which has left the session and may serve others.
    pub fn kill(&self) {
        let mut empty_looks = 0;
        for _ in 0..MOST_LOOKS {
            let in_session =
                processes::all().filter(|&process| getsid(Some(Pid::from_raw(process))).ok() == self.session);
            let marked: Vec<_> = in_session.filter(|&process| self.is_one(process)).collect();
            empty_looks = if marked.is_empty() { empty_looks + 1 } else { 0 };
            if empty_looks == EMPTY_LOOKS {
                return;
            }
            for process in marked {
                let _ = kill(Pid::from_raw(process), Signal::SIGKILL);
            }
            std::thread::sleep(BETWEEN_LOOKS);
        }
    }
}
