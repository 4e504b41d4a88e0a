//! Whether a GPU that has lost code can be given another virtual architecture, in this file alone.

use super::findings::{Loss, RepairObstacle, RepairOption, Unchecked};
use super::gpu_loss::loss_on;
use super::queries::Queries;
use super::source::Source;
use crate::arch::{Image, Target, ascending};
use crate::binary::{self, demangled};
use crate::plan::{BuildTargets, Plan, Repair};
use crate::shim::attempt::Attempt;
use crate::shim::request::Call;
use crate::text::joined;

/// One source's loss on one GPU, and all that it takes to look for a repair.
pub struct Case<'a> {
    pub call: &'a Call<'a>,
    pub asked: &'a BuildTargets<'a>,
    pub queries: &'a Queries<'a>,
    pub attempt: &'a Attempt,
    /// All sources of the call. They share one list of targets, so a repair changes each of them.
    pub sources: &'a [Source<'a>],
    pub source: &'a Source<'a>,
    pub gpu: Target,
    pub own: Target,
    pub loss: &'a Loss,
    pub works_for: Target,
}

impl Case<'_> {
    /// Works out whether this loss can be repaired. If the build served the GPU, the repair is the architecture that
    /// the build gave it. Otherwise it is a guess.
    pub fn repair_option(&self) -> RepairOption {
        let repair_option = match self.asked.serving(self.gpu) {
            Some(builds) => self.repair_with_the_builds(builds),
            None => self.best_guess(),
        };
        repair_option.unwrap_or_else(|unchecked| RepairOption::Blocked(RepairObstacle::Unknown(unchecked)))
    }

    /// Works out whether the GPU can get `builds`, the architecture that the build gave it, or the nearest that the
    /// toolkit has.
    fn repair_with_the_builds(&self, builds: Target) -> Result<RepairOption, Unchecked> {
        let nearest = self.nearest(builds)?;
        if nearest != builds && !self.has_the_code(nearest) {
            return Ok(RepairOption::Blocked(RepairObstacle::Dropped));
        }
        Ok(self.obstacle_to(nearest)?.map_or(RepairOption::Open(nearest), RepairOption::Blocked))
    }

    /// Returns the first guess that can be kept, or else why the first one that has the code cannot.
    fn best_guess(&self) -> Result<RepairOption, Unchecked> {
        let mut first_obstacle = None;
        for guess in self.asked.guesses(self.gpu) {
            if !self.has_the_code(guess) {
                continue;
            }
            let obstacle = match self.kernel_lost_by(guess, self.asked.architectures())? {
                Some(kernel) => Some(RepairObstacle::CostsKernel(kernel)),
                None => self.obstacle_to(guess)?,
            };
            let Some(obstacle) = obstacle else { return Ok(RepairOption::Open(guess)) };
            first_obstacle.get_or_insert(obstacle);
        }
        let is_dropped = self.works_for < self.gpu && self.nearest(self.works_for)? != self.works_for;
        let without_a_guess = if is_dropped { RepairObstacle::Dropped } else { RepairObstacle::NoneRuns };
        Ok(RepairOption::Blocked(first_obstacle.unwrap_or(without_a_guess)))
    }

    fn nearest(&self, target: Target) -> Result<Target, Unchecked> {
        Ok(self.call.release().map_err(|_| Unchecked::UnknownToolkit)?.nearest(target))
    }

    /// Returns true if the source compiles for the GPU from `from`, and then has what it has for `works_for`.
    fn has_the_code(&self, from: Target) -> bool {
        if from == self.own {
            return false;
        }
        if matches!(self.loss, Loss::Error(_)) {
            let image = Image { from, ..Image::sass(self.gpu.with(from.suffix)) };
            if self.queries.error_for(self.source.name, image).is_some() {
                return false;
            }
        }
        let loss = if from == self.works_for {
            Ok(None)
        } else {
            loss_on(self.call, self.asked, self.source, self.gpu, self.works_for, from)
        };
        loss == Ok(None) && self.source.compiles_for(from)
    }

    /// Returns a kernel that works for one of the `others`, and not for the architecture `from`.
    fn kernel_lost_by(
        &self,
        from: Target,
        others: impl IntoIterator<Item = Target>,
    ) -> Result<Option<String>, Unchecked> {
        for other in ascending(others).into_iter().filter(|&other| other != from) {
            for source in self.sources {
                if let Some(Loss::Kernels(mut names)) = source.loss_of_kernels(other, from)? {
                    return Ok(names.pop_first());
                }
            }
        }
        Ok(None)
    }

    /// Returns what keeps this file alone from giving the GPU the architecture `from`, or `None` if nothing does.
    fn obstacle_to(&self, from: Target) -> Result<Option<RepairObstacle>, Unchecked> {
        let step = self.attempt.step.with_repairs([Repair { gpu: self.gpu, from }]);
        let repaired = self.call.plan(&step).ok();
        let Some(repaired) =
            repaired.filter(|plan| plan.built.picked(self.gpu).is_some_and(|image| image.from == from))
        else {
            return Ok(Some(RepairObstacle::FixedTarget));
        };
        let changes_the_list = target_list(&repaired) != target_list(&self.attempt.plan);
        for source in self.sources {
            if changes_the_list && let Some(line) = source.line_with_target_list(from)? {
                return Ok(Some(RepairObstacle::ListInLine(line)));
            }
            if let Some(line) = source.other_change(from, self.own)? {
                return Ok(Some(RepairObstacle::OtherLine(line)));
            }
            let restores_lockstep = from.keeps_lockstep() && !self.own.keeps_lockstep();
            if restores_lockstep
                && self.call.invocation.relocatable
                && source.lockstep_code(from)?.is_some_and(|code| code.spans_files)
            {
                return Ok(Some(RepairObstacle::LockstepAcrossFiles));
            }
        }
        // A line of host code has no line info, but may be all that makes an instance of a kernel.
        let own_compiles = !matches!(self.loss, Loss::Error(_));
        let lost_kernel = if own_compiles { self.kernel_lost_by(from, [self.own])? } else { None };
        Ok(lost_kernel.map(RepairObstacle::CostsKernel))
    }
}

/// Returns a symbol that a repaired attempt shares with other files, and whose name has changed with the target list.
///
/// Thrust and CUB end a namespace in `_SM_800_900`, and before CUDA 12.8 in `_800_900_NS`.
pub fn symbol_with_another_list(call: &Call, before: &Attempt, repaired: &Attempt) -> Option<String> {
    let list = target_list(&repaired.plan);
    if list == target_list(&before.plan) {
        return None;
    }
    let (new_style, old_style) = (format!("_SM_{list}"), format!("_{list}_NS"));
    let name = call.invocation.outputs().iter().find_map(|output| {
        let path = repaired.files.place_of(output);
        binary::linked_name(path, |name| name.contains(&new_style) || name.contains(&old_style)).ok()?
    })?;
    Some(demangled(&name))
}

/// Returns `__CUDA_ARCH_LIST__` as it stands in a name: `800_900`.
fn target_list(plan: &Plan) -> String {
    let targets = ascending(plan.built.known().iter().map(|image| image.from.gpu()));
    joined(targets.iter().map(|target| target.number * 10), "_")
}
