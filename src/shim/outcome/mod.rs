//! The fifth stage: what follows from the evidence. No I/O.

#[cfg(test)]
mod tests;

use super::attempt::Ending;
use super::evidence::{Coverage, Evidence, GpuLoss, Loss, RepairObstacle, RepairOption};
use super::targets::{Handling, OnError, OnLoss};
use crate::arch::Target;
use crate::plan::{Fallback, Repair, Step};

/// What becomes of one GPU that has lost code. These are the rows of "Check and repair" in docs/conflicts.md.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// The GPU keeps its own architecture. The user gets a warning of the loss, or nvcc's error.
    Lost,
    Repaired(Target),
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The user gets the attempt, whether it compiled or not.
    Final,
    /// The call fails, and says what would fix it.
    Stop,
    Retry(Step),
}

/// Decides whether one loss is repaired, stops the build, or is only reported.
pub fn treatment(finding: &GpuLoss, on_loss: OnLoss) -> Treatment {
    match (&finding.repair_option, finding.coverage, on_loss) {
        (_, _, OnLoss::Ignore | OnLoss::Tell) | (_, Coverage::OutsidePolicy, _) => Treatment::Lost,
        // Each input has had its own verdict.
        (RepairOption::Blocked(RepairObstacle::LinkKeptEmptyBody), _, _) => Treatment::Lost,
        (RepairOption::Open(from), _, OnLoss::Repair | OnLoss::RepairOrTell) => Treatment::Repaired(*from),
        (_, _, OnLoss::RepairOrTell) => Treatment::Lost,
        (_, Coverage::Served, _) => Treatment::Stopped,
        // An error fails the call as it is, and `try` may then leave the GPU out.
        (_, Coverage::AboveTheBuilds, _) if matches!(finding.loss, Loss::Error(_)) => Treatment::Lost,
        (_, Coverage::AboveTheBuilds, _) => Treatment::Stopped,
        // The build's own option would have changed the macro too.
        (_, Coverage::Unforeseen, _) if matches!(finding.loss, Loss::Tie(_)) => Treatment::Stopped,
        // No architecture of the build's could run there, so this is what the user would have got by editing the flags.
        (_, Coverage::Unforeseen, _) => Treatment::Lost,
    }
}

/// Decides what follows an attempt: it is final, the build stops, or nvcc runs again with repairs or fewer targets.
///
/// `fallbacks` are those of `try` that differ from the first plan.
pub fn decide(
    step: &Step,
    ending: &Ending,
    evidence: &Evidence,
    handling: Handling,
    fallbacks: &[Fallback],
) -> Outcome {
    let mut repairs = Vec::new();
    let mut unrepaired = Vec::new();
    for finding in &evidence.findings {
        match treatment(finding, handling.on_loss) {
            Treatment::Stopped => return Outcome::Stop,
            Treatment::Repaired(from) => repairs.push(Repair { gpu: finding.gpu, from }),
            Treatment::Lost => unrepaired.push(finding),
        }
    }
    let repaired = if repairs.is_empty() { None } else { Some(step.with_repairs(repairs)) };
    let next = match (ending, handling.on_error) {
        (Ending::Compiled, _) => repaired,
        (Ending::CompilerError(_), OnError::Fail) if unrepaired.is_empty() => repaired,
        (Ending::CompilerError(_), OnError::GiveUpTargets) => {
            // A GPU that the build served is never left out: the build's own targets still have it.
            let would_drop_a_served_gpu = unrepaired.iter().any(|finding| finding.coverage == Coverage::Served);
            let fewer = if would_drop_a_served_gpu { None } else { without_failing(step, repaired, evidence) };
            fewer.or_else(|| first_after(step.fallback.max(Fallback::Narrowed), fallbacks))
        }
        (Ending::LinkerError(_), OnError::GiveUpTargets) => first_after(step.fallback, fallbacks),
        (Ending::CompilerError(_) | Ending::LinkerError(_), OnError::Fail) | (Ending::MachineFailure, _) => None,
    };
    next.map_or(Outcome::Final, Outcome::Retry)
}

/// Returns the step that keeps every GPU for which the file compiles, as it is or repaired.
fn without_failing(step: &Step, repaired: Option<Step>, evidence: &Evidence) -> Option<Step> {
    if evidence.failing.is_empty() {
        return repaired;
    }
    let mut next = repaired.unwrap_or_else(|| step.clone());
    next.left_out.extend(&evidence.failing);
    Some(next)
}

/// Returns the step for the next of `try`'s fallbacks after `current`, if one is left.
fn first_after(current: Fallback, fallbacks: &[Fallback]) -> Option<Step> {
    let fallback = fallbacks.iter().copied().find(|&fallback| fallback > current)?;
    Some(Step { fallback, ..Step::default() })
}
