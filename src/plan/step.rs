//! How a later attempt at a call differs from the first.

use crate::arch::Target;

/// What `on-conflict=try` falls back to when it cannot tell which target failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fallback {
    #[default]
    None,
    /// The policy's targets, from the request's lowest up.
    Narrowed,
    /// The request.
    Unchanged,
}

/// Says that the code for `gpu` is to be compiled from the virtual architecture `from`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Repair {
    pub gpu: Target,
    pub from: Target,
}

/// The departures from the policy in one attempt. The default has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Step {
    pub fallback: Fallback,
    pub repairs: Vec<Repair>,
    /// The virtual architectures for which the file does not compile, and which `try` therefore gives up.
    pub left_out: Vec<Target>,
}

impl Step {
    /// Adds repairs. A GPU that has one already keeps it.
    pub fn with_repairs(&self, repairs: impl IntoIterator<Item = Repair>) -> Self {
        let mut step = self.clone();
        for repair in repairs {
            if !step.repairs_gpu(repair.gpu) {
                step.repairs.push(repair);
            }
        }
        step
    }

    pub fn repairs_gpu(&self, gpu: Target) -> bool {
        self.repairs.iter().any(|repair| repair.gpu == gpu)
    }

    /// Returns true if `try` has given up some of the policy.
    pub fn gives_up_targets(&self) -> bool {
        self.fallback != Fallback::None || !self.left_out.is_empty()
    }
}
