//! The cores and the memory that the machine, its cgroups and Slurm allow.

use std::fs;
use std::path::{Path, PathBuf};

use crate::os::Environment;
use crate::os::usage::core_count;

/// A heavy file needs about this much memory for each target that is compiled at once.
pub const MEMORY_PER_THREAD: u64 = 2 << 30;

/// The kernel and other programs need some of a machine's memory. What a cgroup or a job is given is the build's alone.
const PERCENT_OF_MACHINE: u64 = 90;

/// The tightest limit on memory.
pub struct Memory {
    pub bytes: u64,
    /// Names what the limit belongs to. Processes with the same scope share it.
    pub scope: String,
}

/// Returns how many threads of nvcc fit.
pub fn threads(environment: &Environment) -> usize {
    let fitting_in_memory = (memory(environment).bytes / MEMORY_PER_THREAD) as usize;
    cores(environment).min(fitting_in_memory).max(1)
}

/// Returns the lowest of the memory limits of the machine, this process's cgroups and its Slurm job.
pub fn memory(environment: &Environment) -> Memory {
    let mut limits = vec![Memory { bytes: machines_memory().unwrap_or(u64::MAX), scope: "machine".into() }];
    for (group, bytes) in cgroup_limits() {
        limits.push(Memory { bytes, scope: group.display().to_string() });
    }
    let for_all_cores =
        slurm_number("SLURM_MEM_PER_CPU", environment).map(|each| each.saturating_mul(cores(environment) as u64));
    if let Some(megabytes) = slurm_number("SLURM_MEM_PER_NODE", environment).or(for_all_cores) {
        let scope = format!("job {}", environment.get("SLURM_JOB_ID").unwrap_or_default().display());
        limits.push(Memory { bytes: megabytes.saturating_mul(1 << 20), scope });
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

/// Returns the memory limits of this process's cgroup and of each one above it, for cgroup version 2 or 1.
fn cgroup_limits() -> Vec<(PathBuf, u64)> {
    let memberships = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let mut limits = Vec::new();
    for line in memberships.lines() {
        let (root, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors().map(|group| Path::new(root).join(group)) {
            // A container shows only the end of the path, so some of these directories do not exist.
            let Ok(text) = fs::read_to_string(group.join(file)) else { continue };
            if let Ok(bytes) = text.trim().parse() {
                limits.push((group, bytes));
            }
        }
    }
    limits
}
