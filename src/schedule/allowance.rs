//! The cores and the memory that the machine, its cgroups and Slurm allow.

use std::fs;
use std::path::{Path, PathBuf};

use crate::os::Environment;
use crate::os::usage::core_count;

/// A heavy file needs about this much memory for each target that is compiled at once.
pub const MEMORY_PER_THREAD: u64 = 2 << 30;

/// The kernel and other programs need some of a machine's memory. What a cgroup or a job is given is the build's alone.
const PERCENT_OF_MACHINE: u64 = 90;

/// Above `memory.high` nothing is killed, but every process is slowed to a crawl. The last is version 1's.
const CGROUP_LIMITS: [&str; 3] = ["memory.max", "memory.high", "memory.limit_in_bytes"];

/// The tightest limit on memory.
pub struct Memory {
    pub bytes: u64,
    /// Names what the limit belongs to. Processes with the same scope share it.
    pub scope: String,
    pub overrun: Overrun,
}

/// What the kernel kills when memory runs out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overrun {
    KillsOneProcess,
    /// As in Kubernetes. No compile can be repeated after that.
    KillsTheBuild,
}

/// Returns how many threads of nvcc fit.
pub fn threads(environment: &Environment) -> usize {
    let fitting_in_memory = (memory(environment).bytes / MEMORY_PER_THREAD) as usize;
    cores(environment).min(fitting_in_memory).max(1)
}

/// Returns the lowest of the memory limits of the machine, this process's cgroups and its Slurm job.
pub fn memory(environment: &Environment) -> Memory {
    let memberships = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    memory_within(&cgroups(&memberships, Path::new("/sys/fs/cgroup")), environment)
}

fn memory_within(cgroups: &[PathBuf], environment: &Environment) -> Memory {
    let dies_together = cgroups.iter().any(|group| number_in(&group.join("memory.oom.group")) == Some(1));
    let overrun = if dies_together { Overrun::KillsTheBuild } else { Overrun::KillsOneProcess };
    let mut limits = vec![Memory { bytes: machines_memory().unwrap_or(u64::MAX), scope: "machine".into(), overrun }];
    for group in cgroups {
        for bytes in CGROUP_LIMITS.iter().filter_map(|file| number_in(&group.join(file))) {
            limits.push(Memory { bytes, scope: group.display().to_string(), overrun });
        }
    }
    let for_all_cores =
        slurm_number("SLURM_MEM_PER_CPU", environment).map(|each| each.saturating_mul(cores(environment) as u64));
    if let Some(megabytes) = slurm_number("SLURM_MEM_PER_NODE", environment).or(for_all_cores) {
        let scope = format!("job {}", environment.get("SLURM_JOB_ID").unwrap_or_default().display());
        limits.push(Memory { bytes: megabytes.saturating_mul(1 << 20), scope, overrun });
    }
    limits.into_iter().min_by_key(|limit| limit.bytes).expect("the machine has a limit")
}

/// Returns the number of cores that this process may use, which Slurm may lower.
pub fn cores(environment: &Environment) -> usize {
    let granted_by_slurm =
        slurm_number("SLURM_CPUS_PER_TASK", environment).or(slurm_number("SLURM_CPUS_ON_NODE", environment));
    core_count().min(granted_by_slurm.map_or(usize::MAX, |count| count as usize))
}

fn slurm_number(name: &str, environment: &Environment) -> Option<u64> {
    environment.get(name)?.to_str()?.parse().ok().filter(|&number| number > 0)
}

fn machines_memory() -> Option<u64> {
    nix::sys::sysinfo::sysinfo().ok().map(|machine| machine.ram_total() / 100 * PERCENT_OF_MACHINE)
}

/// Returns the directories of this process's memory cgroup and of each one above it, for cgroup version 2 or 1. A
/// container shows only the end of the path, so some of them do not exist.
fn cgroups(memberships: &str, mount: &Path) -> Vec<PathBuf> {
    let mut directories = Vec::new();
    for line in memberships.lines() {
        let (root, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => (mount.to_owned(), group),
            [_, "memory", group] => (mount.join("memory"), group),
            _ => continue,
        };
        directories.extend(Path::new(group.trim_start_matches('/')).ancestors().map(|group| root.join(group)));
    }
    directories
}

fn number_in(file: &Path) -> Option<u64> {
    fs::read_to_string(file).ok()?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_cgroup_counts_and_says_what_a_kill_takes() {
        use Overrun::*;
        for (membership, files, bytes, overrun) in [
            ("0::/pod/build", &[("pod/memory.max", "900"), ("pod/build/memory.max", "max")][..], 900, KillsOneProcess),
            ("0::/pod/build", &[("pod/memory.max", "900"), ("pod/build/memory.high", "700")], 700, KillsOneProcess),
            ("0::/", &[("memory.max", "900"), ("memory.oom.group", "1")], 900, KillsTheBuild),
            ("4:memory:/job", &[("memory/job/memory.limit_in_bytes", "800")], 800, KillsOneProcess),
        ] {
            let mount = tempfile::tempdir().unwrap();
            for (file, value) in files {
                fs::create_dir_all(mount.path().join(file).with_file_name("")).unwrap();
                fs::write(mount.path().join(file), format!("{value}\n")).unwrap();
            }
            let memory = memory_within(&cgroups(membership, mount.path()), &Environment::default());
            assert_eq!((memory.bytes, memory.overrun), (bytes, overrun), "{files:?}");
        }
    }
}
