//! The targets that a call may get in place of those of its first plan.

use crate::arch::{Built, Target, ascending};
use crate::plan::{Fallback, Plan, Step};
use crate::settings::Mode;
use crate::shim::request::Call;

/// Returns the fallbacks of `try`, in order, without those that would build the same as an earlier plan.
pub fn fallbacks(call: &Call) -> Vec<Fallback> {
    let mut earlier = Vec::from_iter(call.plan(&Step::default()).ok());
    let mut fallbacks = Vec::new();
    // The request comes first, as a compile error goes straight to it.
    for fallback in [Fallback::Unchanged, Fallback::Narrowed] {
        let Ok(plan) = call.plan(&Step { fallback, ..Step::default() }) else { continue };
        if is_buildable(call, &plan) && earlier.iter().all(|other| !builds_the_same(&plan, other)) {
            fallbacks.insert(0, fallback);
            earlier.push(plan);
        }
    }
    fallbacks
}

/// Returns the virtual architectures that a plan compiles for.
pub fn virtual_architectures(plan: &Plan) -> Vec<Target> {
    ascending(plan.built.known().iter().map(|image| image.from))
}

/// Returns every virtual architecture whose code may end up in the output, or decide what does.
pub fn possible_architectures(call: &Call, plan: &Plan) -> Vec<Target> {
    let mut architectures = virtual_architectures(plan);
    let may_repair = call.context.settings.repairs() && !plan.unchanged;
    let may_fall_back = call.mode() == Some(Mode::Try);
    if (may_repair || may_fall_back)
        && let Ok(asked) = call.asked()
    {
        if may_fall_back {
            architectures.extend(asked.architectures());
        }
        for gpu in plan.wanted.meant_gpus() {
            architectures.extend(plan.built.picked(gpu).and_then(|image| asked.baseline(gpu, image.from)));
            if asked.serving(gpu).is_none() {
                architectures.extend(asked.guesses(gpu));
            }
        }
    }
    ascending(architectures)
}

/// Returns true if the toolkit has the plan's targets. If it has not, nvcc's complaint would hide the real error.
fn is_buildable(call: &Call, plan: &Plan) -> bool {
    let request = &call.invocation.request;
    if !plan.unchanged {
        return true;
    }
    let Ok(release) = call.release() else { return request.rejected.is_empty() };
    request.rejected.is_empty() && request.all().all(|image| release.builds(image.target) && release.builds(image.from))
}

fn builds_the_same(one: &Plan, other: &Plan) -> bool {
    one.arguments == other.arguments || (one.built != Built::NvccDecides && one.built == other.built)
}
