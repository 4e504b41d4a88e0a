//! One call of `nvcc`: gather, plan, and exec; or wait, look at what it made, and record that.

mod caches;
mod call;
mod check;
mod context;
mod error;
mod failure;
mod guards;
mod ladder;
mod link_inputs;
mod made;
mod next;
mod nvidia_smi;
mod pipes;
mod probes;
mod record;
mod reference;
pub mod stand_in;
mod telling;
mod threads;
mod waiting;
mod warnings;
mod written;

use std::convert::Infallible;
use std::path::Path;

pub use call::Call;
pub use context::Context;
pub use error::ShimError;
pub use warnings::CMAKE_ARCHITECTURES;

use crate::install::{Asker, InForce};
use crate::os::supervise::Command;
use crate::os::{self, Environment, Word, os_word};
use crate::plan::Step;
use crate::policy::Options;
use crate::toolkit::{self, preload};

/// Becomes nvcc, or says why not. `caught` is the program that was intercepted.
pub fn main(caught: Option<&Path>, argv: Vec<Word>, environment: Environment) -> i32 {
    let Err(error) = become_nvcc(caught, argv, environment);
    os::say(error);
    1
}

fn become_nvcc(
    caught: Option<&Path>,
    mut arguments: Vec<Word>,
    mut environment: Environment,
) -> Result<Infallible, ShimError> {
    os::log::start(&environment);
    if let Some(program) = caught.filter(|program| !toolkit::has_profile(program)) {
        return Err(caches::let_through(program, arguments, environment));
    }
    // A dynamic build of this program, in a toolkit's directory or a mirror of one, looks like nvcc to the library.
    if let Some(program) = caught.filter(|path| toolkit::is_shim(path)) {
        preload::remove(&mut environment);
        arguments[0] = os_word(program);
        return Err(Command::new(arguments, environment).exec().into());
    }
    arguments.remove(0);
    let in_force = InForce::of(Asker::Shim, &Options::default(), &environment)?;
    let context = match caught {
        Some(nvcc) => Context::intercepted(in_force, nvcc, environment)?,
        None => Context::new(in_force, environment)?,
    };
    if context.passes_through(&arguments) {
        tracing::debug!("no settings, so the call passes through");
        let mut command = context.direct(arguments);
        // A run around this shim must still catch the call.
        if let Some(list) = context.environment.get(preload::VARIABLE) {
            command.environment.set(preload::VARIABLE, list);
        }
        return Err(command.exec().into());
    }
    let call = Call::read(&context, arguments)?;
    let plan = call.plan(&Step::default())?;
    pipes::make_rereadable(&call)?;
    if caches::is_ccaches_question(&call) {
        return caches::answer_for_every_target(&call, &plan);
    }
    if waiting::is_needed(&call, &plan) {
        return waiting::run(&call, plan);
    }
    call.warnings(&plan).into_iter().for_each(os::warn);
    record::append(&call, || record::of(&call, &plan));
    let threads = threads::Share::take(&call, &plan);
    let mut command = call.command(plan.arguments)?;
    threads.grant(&mut command);
    Err(command.exec().into())
}
