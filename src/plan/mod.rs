//! The decision: an invocation, a policy and facts go in; arguments and reasons come out. No I/O.
//!
//! The steps follow docs/conflicts.md: the mode chooses targets, the protections amend them, GPUs inherit, a link
//! fits them to its inputs, and the phase shapes them into words.

mod choose;
mod fates;
mod inherit;
mod link;
mod macros;
mod planner;
mod protect;
mod reason;
mod remark;
mod remarks;
mod shape;
#[cfg(test)]
mod tests;

pub use fates::{Fate, fates};
pub use inherit::{Asked, Change};
pub use macros::target_in_macro;
pub use planner::{Facts, Fallback, LinkInput, Step, Stop};
pub use reason::{FALLBACK_REASON, Reason};
pub use remark::{Remark, Topic};

use self::planner::{Decision, Planner};
use crate::arch::{Built, Images};
use crate::nvcc::{Edits, Invocation};
use crate::os::{Word, word};
use crate::policy::Policy;

#[derive(Debug, Default)]
pub struct Plan {
    /// What nvcc gets after argv[0].
    pub arguments: Vec<Word>,
    /// The build's target words are left as they were.
    pub unchanged: bool,
    /// What the policy asks of this call.
    pub wanted: Images,
    pub built: Built,
    pub reasons: Vec<Reason>,
    /// The output holds device code, and not the policy's.
    pub is_exception: bool,
    pub remarks: Vec<Remark>,
}

/// Plans one call. Without a policy, its targets are left unchanged.
pub fn plan(call: &Invocation, policy: Option<&Policy>, facts: Facts) -> Result<Plan, Stop> {
    let Some(policy) = policy else { return Ok(unchanged(call, facts)) };
    let mut planner = Planner::new(call, policy, facts)?;
    let shaped = match planner.choose()? {
        Decision::Chosen(images) => {
            let images = planner.inherit(images)?;
            let images = planner.fit_link(images);
            planner.shape(images)?
        }
        Decision::Unchanged => Decision::Unchanged,
    };
    let mut plan = match shaped {
        Decision::Chosen(shaped) => Plan {
            arguments: arguments(call, shaped.words.into_iter().map(word).collect(), facts, shaped.edits),
            built: shaped.built,
            ..Plan::default()
        },
        Decision::Unchanged => unchanged(call, facts),
    };
    plan.is_exception = planner.is_exception(&plan.built);
    plan.remarks = planner.remarks(&plan.built);
    Ok(Plan { wanted: planner.wanted, reasons: planner.reasons, ..plan })
}

fn unchanged(call: &Invocation, facts: Facts) -> Plan {
    Plan {
        arguments: arguments(call, Vec::new(), facts, Edits::default()),
        unchanged: true,
        built: shape::as_requested(call),
        ..Plan::default()
    }
}

fn arguments(call: &Invocation, mut words: Vec<Word>, facts: Facts, edits: Edits) -> Vec<Word> {
    words.extend(facts.additions);
    call.line.render(edits, &mut words);
    words
}
