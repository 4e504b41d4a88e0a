//! One call of `nvcc`: gather, plan, record, exec.

mod call;
mod context;
mod error;
mod in_force;
mod link_inputs;
mod record;
mod retry;
mod supervise;

use std::convert::Infallible;

pub use call::{Call, Command};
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
        return Err(Command::direct(&context, arguments).exec().into());
    }
    let call = Call::read(&context, arguments)?;
    let plan = call.plan(Attempt::First)?;
    if call.is_retried() {
        return retry::run(&call, plan);
    }
    call.warnings(&plan).into_iter().for_each(os::warn);
    record::write(&call, &plan, false);
    Err(call.command(plan.arguments)?.exec().into())
}
