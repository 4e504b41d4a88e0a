//! One call of `nvcc`: gather, plan, and exec; or wait, look at what it made, and record that.

mod caches;
mod call;
mod context;
mod error;
mod in_force;
mod link_inputs;
mod made;
mod pipes;
mod record;
mod reference;
mod retry;
mod waiting;

use std::convert::Infallible;

pub use call::{CMAKE_ARCHITECTURES, Call};
pub use context::Context;
pub use error::ShimError;
pub use in_force::InForce;

use crate::os::{self, Environment, Word};
use crate::plan::Attempt;

/// Becomes nvcc, or says why not. `arguments` are those after argv[0].
pub fn main(arguments: Vec<Word>, environment: Environment) -> i32 {
    let Err(error) = become_nvcc(arguments, environment);
    os::say(error);
    1
}

fn become_nvcc(arguments: Vec<Word>, environment: Environment) -> Result<Infallible, ShimError> {
    os::log::start(&environment);
    let context = Context::new(InForce::of_this_shim(&environment)?, environment)?;
    if context.passes_through(&arguments) {
        tracing::debug!("no settings, so the call passes through");
        return Err(context.direct(arguments).exec().into());
    }
    let call = Call::read(&context, arguments)?;
    let plan = call.plan(Attempt::First)?;
    pipes::make_rereadable(&call)?;
    if caches::is_ccaches_question(&call) {
        return caches::answer_for_every_target(&call, &plan);
    }
    if waiting::is_needed(&call, &plan) {
        return waiting::run(&call, plan);
    }
    call.warnings(&plan).into_iter().for_each(os::warn);
    record::append(&call, || record::of(&call, &plan));
    Err(call.command(plan.arguments)?.exec().into())
}
