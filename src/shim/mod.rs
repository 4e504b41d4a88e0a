//! One call of `nvcc`: gather, plan, record, exec.

mod call;
mod context;
mod link_inputs;
mod record;
mod retry;
mod supervise;

use std::convert::Infallible;
use std::path::PathBuf;

pub use call::{Call, Command};
pub use context::{Context, active_shim, find_nvcc};

use crate::install::SealError;
use crate::os::{self, Environment, ExecError, Word};
use crate::plan::{Attempt, Stop};
use crate::policy::{Misfit, SettingError};
use crate::toolkit::{AskError, FindError, NoGpu};

#[derive(Debug, thiserror::Error)]
pub enum ShimError {
    #[error("{}: {cause}", shim.display())]
    Seal { shim: PathBuf, cause: SealError },
    #[error("launcher: '{}' is not a program on PATH; install it, or give its path", .0.display())]
    NoLauncher(PathBuf),
    #[error("cannot wait for nvcc, as on-conflict=try must: {0}; choose another mode")]
    Supervise(#[from] std::io::Error),
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    Find(#[from] FindError),
    #[error(transparent)]
    Ask(#[from] AskError),
    #[error(transparent)]
    NoGpu(#[from] NoGpu),
    #[error(transparent)]
    Misfit(#[from] Misfit),
    #[error(transparent)]
    Read(#[from] crate::nvcc::ReadError),
    #[error(transparent)]
    Plan(#[from] Stop),
    #[error(transparent)]
    Exec(#[from] ExecError),
}

/// Becomes nvcc, or says why not. `arguments` are those after argv[0].
pub fn main(arguments: Vec<Word>, environment: Environment) -> i32 {
    let Err(error) = become_nvcc(arguments, environment);
    os::say(error);
    1
}

fn become_nvcc(arguments: Vec<Word>, environment: Environment) -> Result<Infallible, ShimError> {
    os::log::start(&environment);
    let context = Context::of_this_program(environment)?;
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
