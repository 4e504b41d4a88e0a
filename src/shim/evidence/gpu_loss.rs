//! What one source loses on one GPU, between two virtual architectures.

use super::findings::{Loss, Unchecked};
use super::source::Source;
use crate::arch::Target;
use crate::plan::{BuildTargets, Tie};
use crate::settings::Mode;
use crate::shim::request::Call;

/// Returns what `gpu` loses if it gets the virtual architecture `after` in place of `before`.
///
/// Lines and lockstep count only against the architecture that the GPU inherits. Towards a lower one nearly every guard
/// drops some lines.
pub fn loss_on(
    call: &Call,
    asked: &BuildTargets,
    source: &Source,
    gpu: Target,
    before: Target,
    after: Target,
) -> Result<Option<Loss>, Unchecked> {
    let inherited = asked.inherited(gpu);
    let ties = if call.mode() == Some(Mode::Force) { Vec::new() } else { Tie::all_in(&call.invocation) };
    for tie in ties {
        let is_broken = match tie {
            Tie::Lockstep(_) => inherited.is_some_and(|from| tie.holds(gpu, from)) && !after.keeps_lockstep(),
            // Device code that is the same for both cannot disagree with the macro.
            Tie::TargetInMacro(_) => match inherited.or(asked.architectures().min()) {
                Some(builds) if tie.holds(gpu, builds) => !source.has_same_text(builds, after)?,
                _ => false,
            },
        };
        if is_broken {
            return Ok(Some(Loss::Tie(tie)));
        }
    }
    if inherited == Some(before) { source.loss(before, after) } else { source.loss_of_kernels(before, after) }
}
