//! What one source loses on one GPU, between two virtual architectures.

use super::findings::{Loss, Unchecked};
use super::source::Source;
use crate::arch::Target;
use crate::plan::{Asked, Tie};
use crate::policy::Mode;
use crate::shim::request::Call;

/// Returns what `gpu` loses if it gets the virtual architecture `after` in place of `before`.
///
/// All losses count only against the architecture that the GPU inherits. Towards a lower one nearly every guard drops
/// some lines, so there only kernels are compared.
pub fn loss_on(
    call: &Call,
    asked: &Asked,
    source: &Source,
    gpu: Target,
    before: Target,
    after: Target,
) -> Result<Option<Loss>, Unchecked> {
    if asked.inherited(gpu) != Some(before) {
        return source.loss_of_kernels(before, after);
    }
    let ties = if call.mode() == Some(Mode::Force) { Vec::new() } else { Tie::all_in(&call.invocation) };
    for tie in ties.into_iter().filter(|tie| tie.holds(gpu, before)) {
        let is_broken = match tie {
            Tie::Lockstep(_) => !after.keeps_lockstep(),
            // Device code that is the same for both cannot disagree with the macro.
            Tie::TargetInMacro(_) => !source.has_same_text(before, after)?,
        };
        if is_broken {
            return Ok(Some(Loss::Tie(tie)));
        }
    }
    source.loss(before, after)
}
