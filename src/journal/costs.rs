//! What a build's calls cost, and how much of that was the shim's check.

use bytesize::ByteSize;
use serde::Serialize;

use super::{Build, Cost};
use crate::text::counted;

#[derive(Serialize)]
pub struct Costs {
    pub cpu_milliseconds: u64,
    pub check_cpu_milliseconds: u64,
    /// One for each call, the one with the slowest check first.
    pub files: Vec<FileCost>,
}

#[derive(Serialize)]
pub struct FileCost {
    pub file: String,
    #[serde(flatten)]
    pub cost: Cost,
}

impl Build {
    /// Returns `None` for a journal that has no times.
    pub fn costs(&self) -> Option<Costs> {
        let timed =
            self.calls.iter().filter_map(|call| Some(FileCost { cost: call.cost?, file: call.subjects().join(" ") }));
        let mut files: Vec<_> = timed.collect();
        if files.is_empty() {
            return None;
        }
        files.sort_by_key(|file| std::cmp::Reverse(file.cost.check_cpu_milliseconds));
        Some(Costs {
            cpu_milliseconds: files.iter().map(|file| file.cost.cpu_milliseconds).sum(),
            check_cpu_milliseconds: files.iter().map(|file| file.cost.check_cpu_milliseconds).sum(),
            files,
        })
    }

    /// Returns a sentence for the summary, if any compile has waited.
    pub(super) fn memory_waits_line(&self) -> Option<String> {
        let costs = self.calls.iter().filter_map(|call| call.cost);
        let waited = costs.clone().filter(|cost| cost.waited_milliseconds > 0).count();
        let peak = ByteSize(costs.map(|cost| cost.peak_memory).max()?);
        if waited == 0 {
            return None;
        }
        Some(format!("{} waited for memory; the largest needed {peak}.", counted(waited, "compile")))
    }
}
