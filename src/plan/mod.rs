//! Deciding what one call builds. An invocation, a policy and facts go in, and arguments and reasons come out. No I/O.
//!
//! The steps follow docs/conflicts.md:
//!
//! 1. `choose` applies the mode, and `protect` keeps the `a` and `f` targets that kernels may need.
//! 2. `inherit` changes virtual architectures, for that mode, for the flags in `ties` and for repairs.
//! 3. `link` fits a link's targets to its inputs.
//! 4. `spell` turns the targets into options that nvcc accepts for this kind of call.

mod build_targets;
mod choose;
mod decisions;
mod inherit;
mod link;
mod macros;
mod planner;
mod protect;
mod reason;
mod remark;
mod remarks;
mod spell;
mod step;
#[cfg(test)]
mod tests;
mod ties;

pub use build_targets::BuildTargets;
pub use decisions::{Action, TargetDecision, target_decisions};
pub use planner::{Facts, LinkInput, Stop};
pub use reason::{FALLBACK_REASON, Reason};
pub use remark::{Remark, Topic};
pub use step::{Fallback, Repair, Step};
pub use ties::Tie;

use self::planner::{Decision, Planner};
use crate::arch::{Built, Images, ascending};
use crate::nvcc::{Edits, Invocation};
use crate::os::{Word, word};
use crate::settings::Policy;

#[derive(Debug, Default)]
pub struct Plan {
    /// The arguments that nvcc gets after argv[0].
    pub arguments: Vec<Word>,
    /// The build's own target options are left as they were.
    pub unchanged: bool,
    /// What the policy asks of this call.
    pub wanted: Images,
    pub built: Built,
    pub reasons: Vec<Reason>,
    /// The output holds device code, but not exactly the policy's.
    pub is_exception: bool,
    pub remarks: Vec<Remark>,
}

impl Plan {
    /// Returns false if one virtual architecture gives SASS for two targets. sccache fails on that.
    pub fn suits_sccache(&self) -> bool {
        let sass = self.built.known().iter().filter(|image| image.is_sass());
        sass.clone().count() == ascending(sass.map(|image| image.from)).len()
    }
}

/// Plans one call. Without a policy, its targets are left unchanged.
pub fn plan(call: &Invocation, policy: Option<&Policy>, facts: Facts) -> Result<Plan, Stop> {
    let Some(policy) = policy else { return Ok(unchanged(call, facts)) };
    let mut planner = Planner::new(call, policy, facts)?;
    let spelled = match planner.choose()? {
        Decision::Chosen(images) => {
            let images = planner.inherit(images)?;
            let images = planner.fit_link(images);
            planner.spell(images)?
        }
        Decision::Unchanged => Decision::Unchanged,
    };
    let mut plan = match spelled {
        Decision::Chosen(spelled) => Plan {
            arguments: arguments(call, spelled.words.into_iter().map(word).collect(), facts, spelled.edits),
            built: spelled.built,
            ..Plan::default()
        },
        Decision::Unchanged => unchanged(call, facts),
    };
    plan.is_exception = planner.is_exception(&plan.built);
    plan.remarks = planner.remarks(&plan.built);
    Ok(Plan { wanted: planner.wanted, reasons: planner.reasons, ..plan })
}

/// Returns the plan that leaves the build's own targets as they are.
fn unchanged(call: &Invocation, facts: Facts) -> Plan {
    Plan {
        arguments: arguments(call, Vec::new(), facts, Edits::default()),
        unchanged: true,
        built: spell::as_requested(call),
        ..Plan::default()
    }
}

/// Returns nvcc's arguments: the target options in `words`, the shim's additions, and then the build's own with `edits`
/// made.
fn arguments(call: &Invocation, mut words: Vec<Word>, facts: Facts, edits: Edits) -> Vec<Word> {
    words.extend(facts.additions);
    call.arguments.render(edits, &mut words);
    words
}
