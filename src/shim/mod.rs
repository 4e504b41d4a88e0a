//! One call of `nvcc`. It goes one way through these stages, and none calls an earlier one:
//!
//! 1. `request` reads the call and the settings.
//! 2. `targets` chooses what to build, and whether the shim execs nvcc, watches it or may retry.
//! 3. `attempt` runs nvcc.
//! 4. `evidence` finds out what the targets cost the source.
//! 5. `outcome` decides what follows, with no I/O.
//! 6. `diagnostics` puts that into words, for the user and the journal.
//!
//! `pipeline` drives a call that the shim waits for.

mod attempt;
mod caught;
mod diagnostics;
mod evidence;
mod outcome;
mod pipeline;
mod request;
pub mod stand_in;
mod targets;

use std::convert::Infallible;
use std::path::Path;

pub use diagnostics::{CMAKE_ARCHITECTURES, warnings};
pub use request::{Call, Context, ShimError};

use self::attempt::{Share, ccache, sccache};
use self::targets::{Handling, Style};
use crate::os::supervise::Command;
use crate::os::{self, Environment, Word, os_word, preload};
use crate::plan::{Plan, Step};
use crate::settings::{InForce, Options, Purpose};
use crate::toolkit::{self};

/// Becomes nvcc, or says why not. `caught` is the program that was intercepted.
pub fn main(caught: Option<&Path>, argv: Vec<Word>, environment: Environment) -> i32 {
    let Err(error) = become_nvcc(caught, argv, environment);
    os::say(error);
    1
}

/// Does the work of one nvcc call: reads it, plans it, and runs the real nvcc. It returns only on failure.
fn become_nvcc(
    caught: Option<&Path>,
    mut arguments: Vec<Word>,
    mut environment: Environment,
) -> Result<Infallible, ShimError> {
    os::log::start(&environment);
    // A dynamic build of this program, in a toolkit's directory or a mirror of one, looks like nvcc to the library.
    if let Some(program) = caught.filter(|path| toolkit::is_shim(path)) {
        preload::remove(&mut environment);
        arguments[0] = os_word(program);
        return Err(Command::new(arguments, environment).exec().into());
    }
    if let Some(program) = caught.filter(|program| !toolkit::is_real_nvcc(program)) {
        return Err(caught::run(program, arguments, environment));
    }
    // nvcc runs the host compiler and the linker without the preloaded library, so its own words are looked at.
    if preload::active(&environment).is_some() {
        caught::name_real_directories(&mut arguments);
        if !arguments.contains(&c"-c") {
            caught::for_link(&mut arguments, &environment);
        }
    }
    arguments.remove(0);
    let in_force = InForce::of(Purpose::Compile, &Options::default(), &environment)?;
    let mut context = match caught {
        Some(nvcc) => Context::intercepted(in_force, nvcc, environment)?,
        None => Context::new(in_force, environment)?,
    };
    if context.passes_through(&arguments) {
        return Err(pass_through(&context, arguments));
    }
    context.adopt_cache_in_front();
    let call = Call::read(&context, arguments)?;
    let plan = call.plan(&Step::default())?;
    request::make_pipes_rereadable(&call)?;
    if ccache::is_its_question(&call) {
        return ccache::answer_for_every_target(&call, &plan);
    }
    if sccache::will_replay(&call) {
        return answer_sccache(&call, plan);
    }
    let handling = Handling::of(&call, &plan);
    match handling.style {
        Style::Exec => exec(&call, plan),
        Style::Watch | Style::MayRetry => pipeline::run(call, plan, handling),
    }
}

/// Replaces this process with the real nvcc, and leaves the arguments as they are.
fn pass_through(context: &Context, arguments: Vec<Word>) -> ShimError {
    tracing::debug!("no settings, so the call passes through");
    let mut command = context.direct(arguments);
    // A run around this shim must still catch the call.
    if let Some(list) = context.environment.get(preload::VARIABLE) {
        command.environment.set(preload::VARIABLE, list);
    }
    command.exec().into()
}

/// Replaces this process with nvcc, for a call whose result the shim need not see.
fn exec(call: &Call, plan: Plan) -> Result<Infallible, ShimError> {
    warnings(call, &plan).into_iter().for_each(os::warn);
    if call.has_journal() {
        diagnostics::append(call, diagnostics::planned_record(call, &plan));
    }
    let threads = Share::take(call, &plan);
    let mut command = call.command(&plan)?;
    threads.grant(&mut command);
    Err(command.exec().into())
}

/// Lists nvcc's steps for an sccache that could not be put behind the shim. It runs them itself, so nothing is checked.
fn answer_sccache(call: &Call, mut plan: Plan) -> Result<Infallible, ShimError> {
    if !plan.suits_sccache() {
        return Err(ShimError::SccacheInFront(call.invocation.name()));
    }
    if targets::would_compare(call, &plan) {
        plan.remarks.push(diagnostics::replayed_by_sccache());
    }
    exec(call, plan)
}
