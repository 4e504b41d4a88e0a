//! How many threads of nvcc fit: by the cores and the memory that the machine, its cgroups and Slurm allow.

use std::fs;
use std::path::Path;

use super::{Environment, cores};

/// What one target of a heavy file takes to compile.
const MEMORY_PER_THREAD: u64 = 2 << 30;

pub fn threads(environment: &Environment) -> usize {
    let slurm = |name| environment.get(name)?.to_str()?.parse::<u64>().ok().filter(|&number| number > 0);
    let cores =
        (cores::count() as u64).min(slurm("SLURM_CPUS_PER_TASK").or(slurm("SLURM_CPUS_ON_NODE")).unwrap_or(u64::MAX));
    let megabytes = slurm("SLURM_MEM_PER_NODE").or(slurm("SLURM_MEM_PER_CPU").map(|each| each.saturating_mul(cores)));
    let limits = cgroup_limits()
        .into_iter()
        .chain(machines_memory())
        .chain(megabytes.map(|count| count.saturating_mul(1 << 20)));
    limits.map(|bytes| bytes / MEMORY_PER_THREAD).fold(cores, u64::min).max(1) as usize
}

fn machines_memory() -> Option<u64> {
    nix::sys::sysinfo::sysinfo().ok().map(|machine| machine.ram_total())
}

/// Of this process's cgroup and each above it, in version 2 or 1. A container shows only the end of the path.
fn cgroup_limits() -> Vec<u64> {
    let memberships = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let mut limits = Vec::new();
    for line in memberships.lines() {
        let (root, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        let files =
            Path::new(group.trim_start_matches('/')).ancestors().map(|group| Path::new(root).join(group).join(file));
        limits.extend(files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse::<u64>().ok()));
    }
    limits
}
