//! What a build's calls cost, and how much of that was the shim's check.

use serde::Serialize;

use super::{Build, Cost, Record};

const SLOWEST_FILES: usize = 5;

#[derive(Serialize)]
pub struct Costs {
    pub cpu_milliseconds: u64,
    pub check_cpu_milliseconds: u64,
    /// The files whose check took longest, in that order.
    pub slowest_checks: Vec<FileCost>,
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
        let mut timed: Vec<(&Record, Cost)> = self.calls.iter().filter_map(|call| Some((call, call.cost?))).collect();
        if timed.is_empty() {
            return None;
        }
        timed.sort_by_key(|(_, cost)| std::cmp::Reverse(cost.check_cpu_milliseconds));
        let slowest = timed.iter().take(SLOWEST_FILES);
        Some(Costs {
            cpu_milliseconds: timed.iter().map(|(_, cost)| cost.cpu_milliseconds).sum(),
            check_cpu_milliseconds: timed.iter().map(|(_, cost)| cost.check_cpu_milliseconds).sum(),
            slowest_checks: slowest.map(|&(call, cost)| FileCost { file: call.subjects().join(" "), cost }).collect(),
        })
    }
}
