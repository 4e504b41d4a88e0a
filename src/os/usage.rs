//! The cores that this process has, and the CPU time and memory that it and its finished children have used.

use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

/// Returns the CPU time of this process and of the children that it has waited for.
pub fn cpu_time() -> Duration {
    let usages = [UsageWho::RUSAGE_SELF, UsageWho::RUSAGE_CHILDREN].into_iter().flat_map(getrusage);
    let microseconds: i64 = usages.map(|usage| (usage.user_time() + usage.system_time()).num_microseconds()).sum();
    Duration::from_micros(microseconds.unsigned_abs())
}

/// Returns the most memory, in bytes, that any one descendant has held.
pub fn peak_memory_of_children() -> u64 {
    getrusage(UsageWho::RUSAGE_CHILDREN).map_or(0, |usage| usage.max_rss().unsigned_abs() << 10)
}

/// Returns the cores that CPU affinity and the cgroup allow.
pub fn core_count() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
