//! Under `threads=auto`, a compile waits until there is memory for it.
//!
//! Each running compile holds a locked file, its claim, in a directory that all shims under the same limit share. A lock
//! ends with its process, so a compile that dies frees its share. The next in line holds the gate while it waits, which
//! keeps small compiles from overtaking a large one for ever. A running compile never needs the gate.
//! Nobody waits for a process that is stopped, as by Ctrl-Z, and a compile within a compile waits for nothing.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::xxh3_64;

use super::allowance::{self, MEMORY_PER_THREAD, Overrun};
use super::shared_directory;
use crate::os::supervise::Supervisor;
use crate::os::{Environment, processes, variables};
use crate::store::{LockFile, LockState, Sharing};

const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// A build that has shown no peak for this long is taken to be over.
const PEAKS_EXPIRE: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Concurrency {
    Shared,
    /// It has been killed for memory once, and now runs alone.
    Exclusive,
}

pub struct Ledger {
    directory: PathBuf,
    /// One line for each compile of this build that has ended.
    peaks_file: PathBuf,
    usable: u64,
    overrun: Overrun,
    cores: usize,
}

/// A compile's share. It is given back when this is dropped.
pub struct Claim {
    path: PathBuf,
    _lock: LockFile,
    /// How long the compile waited for others to end.
    pub waited: Duration,
}

/// What the compiles of one build have needed, in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Peaks {
    /// Nine compiles in ten needed no more than this. To keep room for the very highest would let one huge file slow
    /// down the whole build.
    high: u64,
    mean: u64,
}

impl Peaks {
    /// Sums up the peaks of the compiles that have ended. While there are none, each is taken for a heavy one.
    fn of(mut peaks: Vec<u64>) -> Self {
        if peaks.is_empty() {
            return Self { high: MEMORY_PER_THREAD, mean: MEMORY_PER_THREAD };
        }
        peaks.sort_unstable();
        let highest_tenth = peaks.len() / 10;
        Self { high: peaks[peaks.len() - 1 - highest_tenth], mean: peaks.iter().sum::<u64>() / peaks.len() as u64 }
    }

    /// Takes every compile for as heavy as the heaviest so far, and one that is still to come for a heavy one at least.
    fn cautious(peaks: &[u64]) -> Self {
        let highest = peaks.iter().copied().max().unwrap_or(MEMORY_PER_THREAD);
        Self { high: highest.max(MEMORY_PER_THREAD), mean: highest }
    }
}

impl Ledger {
    /// Returns `None` if the user has no directory for it.
    pub fn open(environment: &Environment) -> Option<Self> {
        let limit = allowance::memory(environment);
        let directory =
            shared_directory::make(environment)?.join(format!("memory-{:016x}", xxh3_64(limit.scope.as_bytes())));
        fs::create_dir_all(&directory).ok()?;
        // Outside `run`, the compiles of one terminal or batch job count as one build.
        let build = match environment.get(variables::BUILD) {
            Some(name) => xxh3_64(name.as_encoded_bytes()),
            None => nix::unistd::getsid(None).map_or(0, |session| session.as_raw().unsigned_abs().into()),
        };
        let peaks_file = directory.join(format!("peaks-{build:x}"));
        Some(Self {
            directory,
            peaks_file,
            usable: limit.bytes,
            overrun: limit.overrun,
            cores: allowance::cores(environment),
        })
    }

    /// Waits for room. Returns `None` if a signal ends the wait, or the directory cannot be written.
    pub fn claim(&self, concurrency: Concurrency, supervisor: &Supervisor) -> Option<Claim> {
        let start = Instant::now();
        let _gate = self.pass_gate(supervisor)?;
        let mut had_to_wait = start.elapsed() > LONGEST_PAUSE;
        wait_until(supervisor, || {
            let has_room = self.has_room(concurrency);
            had_to_wait |= !has_room;
            has_room
        })?;
        let bytes = if concurrency == Concurrency::Exclusive { self.usable } else { 0 };
        let path = self.claim_path(nix::unistd::getpid().as_raw(), bytes);
        let lock = LockFile::create(&path).ok()?;
        lock.try_lock(LockFile::WHOLE, Sharing::Exclusive);
        Some(Claim { path, _lock: lock, waited: if had_to_wait { start.elapsed() } else { Duration::ZERO } })
    }

    /// Returns true if a compile that holds a claim has started this process. Its claim counts for all that it starts.
    pub fn covers_this_process(&self) -> bool {
        processes::ancestors().any(|ancestor| {
            let mut claims =
                [0, self.usable].into_iter().flat_map(|bytes| LockFile::open(&self.claim_path(ancestor, bytes)));
            claims.any(|claim| claim.state(LockFile::WHOLE) == LockState::Busy)
        })
    }

    fn claim_path(&self, process: i32, bytes: u64) -> PathBuf {
        self.directory.join(format!("claim-{process}-{bytes}"))
    }

    /// Waits until this process is the next in line. The gate's file names the process that holds it.
    fn pass_gate(&self, supervisor: &Supervisor) -> Option<LockFile> {
        let path = self.directory.join("gate");
        let gate = LockFile::create(&path).ok()?;
        wait_until(supervisor, || match gate.try_lock(LockFile::WHOLE, Sharing::Exclusive) {
            LockState::Free => {
                let _ = fs::write(&path, std::process::id().to_string());
                true
            }
            LockState::Busy => {
                fs::read_to_string(&path).is_ok_and(|holder| holder.parse().is_ok_and(processes::is_stopped))
            }
            LockState::Unsupported => true,
        })?;
        Some(gate)
    }

    /// Tells the compiles to come how much one has needed.
    pub fn report_peak(&self, bytes: u64) {
        if !self.peaks_file.exists() {
            self.remove_expired_peaks();
        }
        let file = File::options().append(true).create(true).open(&self.peaks_file);
        let _ = file.and_then(|mut file| file.write_all(format!("{bytes}\n").as_bytes()));
    }

    /// Returns true if this compile may start now. Each running one counts with what it claimed or uses, whichever is
    /// more.
    fn has_room(&self, concurrency: Concurrency) -> bool {
        let (processes, claimed): (Vec<_>, Vec<_>) = self.running().into_iter().unzip();
        if processes.iter().copied().all(processes::is_stopped) {
            return true;
        }
        if concurrency == Concurrency::Exclusive {
            return false;
        }
        let peaks = self.peaks();
        // Measuring takes a moment, and is needless if the claims alone leave no room.
        if !fits(&claimed, peaks, self.usable, self.cores) {
            return false;
        }
        let in_use = processes::memory_below(&processes).into_iter().zip(claimed);
        let in_use = Vec::from_iter(in_use.map(|(measured, claimed)| measured.max(claimed)));
        fits(&in_use, peaks, self.usable, self.cores)
    }

    /// Returns the process of each running compile and the least that it claims, and removes the claims of dead ones.
    fn running(&self) -> Vec<(i32, u64)> {
        let mut running = Vec::new();
        for entry in fs::read_dir(&self.directory).into_iter().flatten().flatten() {
            let Some(claim) = entry.file_name().to_str().and_then(parse_claim) else { continue };
            match LockFile::open(&entry.path()).map(|lock| lock.state(LockFile::WHOLE)) {
                Ok(LockState::Busy) => running.push(claim),
                // Its process may have made it this moment, and be about to lock it.
                _ if Path::new(&format!("/proc/{}", claim.0)).exists() => {}
                _ => drop(fs::remove_file(entry.path())),
            }
        }
        running
    }

    /// Returns the build's peaks so far.
    fn peaks(&self) -> Peaks {
        let text = if has_expired(&self.peaks_file) {
            String::new()
        } else {
            fs::read_to_string(&self.peaks_file).unwrap_or_default()
        };
        let peaks: Vec<_> = text.lines().filter_map(|line| line.parse().ok()).collect();
        match self.overrun {
            Overrun::KillsOneProcess => Peaks::of(peaks),
            Overrun::KillsTheBuild => Peaks::cautious(&peaks),
        }
    }

    fn remove_expired_peaks(&self) {
        for entry in fs::read_dir(&self.directory).into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(b"peaks-") && has_expired(&entry.path()) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Returns true if one more compile may start beside those that use so many bytes now.
///
/// One always runs. Otherwise there must be room for the newcomer to be a large one, and for each of the others to grow.
/// While a core is idle, they are expected to grow to the mean: to take every one for a large one would leave most cores
/// idle in a build of mixed files. Once all cores are busy, one more compile gains nothing that is worth a kill.
fn fits(running: &[u64], peaks: Peaks, usable: u64, cores: usize) -> bool {
    let expected = if running.len() < cores { peaks.mean } else { peaks.high.max(peaks.mean) };
    let reserved = running.iter().map(|&bytes| bytes.max(expected)).fold(peaks.high, u64::saturating_add);
    running.is_empty() || reserved <= usable
}

/// Reads the process and the number of bytes from the name of a claim's file, `claim-<pid>-<bytes>`.
fn parse_claim(name: &str) -> Option<(i32, u64)> {
    let (process, bytes) = name.strip_prefix("claim-")?.split_once('-')?;
    Some((process.parse().ok()?, bytes.parse().ok()?))
}

fn has_expired(path: &Path) -> bool {
    let age = path.metadata().and_then(|file| file.modified()).map(|time| time.elapsed().unwrap_or_default());
    age.is_ok_and(|age| age > PEAKS_EXPIRE)
}

/// Polls until `is_done`. Returns `None` if a signal asks this process to end first.
///
/// Each pause is a tenth of the time waited so far, so that jobs which start together all get through the gate quickly.
fn wait_until(supervisor: &Supervisor, mut is_done: impl FnMut() -> bool) -> Option<()> {
    let start = Instant::now();
    while !is_done() {
        if supervisor.interruption().is_some() {
            return None;
        }
        std::thread::sleep((start.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_huge_file_in_ten_does_not_set_the_room_for_all() {
        for (label, peaks, high, mean) in [
            ("none yet", vec![], MEMORY_PER_THREAD, MEMORY_PER_THREAD),
            ("too few to tell", vec![100, 1100, 100, 100], 1100, 350),
            ("one in ten", [vec![1100], vec![100; 9]].concat(), 100, 200),
            ("two in ten", [vec![1100; 2], vec![100; 8]].concat(), 1100, 300),
        ] {
            assert_eq!(Peaks::of(peaks), Peaks { high, mean }, "{label}");
        }
    }

    #[test]
    fn where_a_kill_ends_the_build_there_is_room_for_all_to_be_the_largest() {
        let peaks = [vec![3 << 30], vec![1 << 28; 9]].concat();
        assert!(fits(&[0], Peaks::of(peaks.clone()), 5 << 30, 16));
        assert!(!fits(&[0], Peaks::cautious(&peaks), 5 << 30, 16));
        assert!(fits(&[0], Peaks::cautious(&peaks), 6 << 30, 16));
    }

    #[test]
    fn a_compile_starts_if_a_large_one_would_fit() {
        let peaks = Peaks { high: 1000, mean: 400 };
        for (label, running, usable, expected) in [
            ("one always runs", &[][..], 100, true),
            ("the others count as the mean", &[0, 100], 1800, true),
            ("no room", &[0, 100, 0], 1800, false),
            ("one has grown", &[900, 100], 1800, false),
            ("one runs alone", &[1800], 1800, false),
        ] {
            assert_eq!(fits(running, peaks, usable, 16), expected, "{label}");
        }
    }

    #[test]
    fn with_every_core_busy_there_must_be_room_for_all_to_be_large() {
        let peaks = Peaks { high: 1000, mean: 400 };
        assert!(!fits(&[0, 100], peaks, 2999, 2));
        assert!(fits(&[0, 100], peaks, 3000, 2));
    }

    #[test]
    fn only_the_cores_that_slurm_grants_can_be_idle() {
        let runtime_directory = tempfile::tempdir().unwrap();
        let mut environment = Environment::default();
        environment.set("XDG_RUNTIME_DIR", runtime_directory.path());
        environment.set("SLURM_CPUS_PER_TASK", "1");
        assert_eq!(Ledger::open(&environment).unwrap().cores, 1);
    }
}
