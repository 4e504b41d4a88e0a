//! `on-conflict=try`: the policy; if nvcc fails, the narrowed policy; then the build's own line.

use std::convert::Infallible;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::supervise::Supervisor;
use super::{Call, ShimError, record};
use crate::arch::Built;
use crate::os::{self, as_path};
use crate::plan::{Attempt, Plan};

pub fn run(call: &Call, mut plan: Plan) -> Result<Infallible, ShimError> {
    let invocation = &call.invocation;
    let outputs: Vec<_> = invocation
        .output
        .into_iter()
        .chain(invocation.dependency_file)
        .map(|path| (as_path(path), stamp(as_path(path))))
        .collect();
    let supervisor = Supervisor::start()?;
    let mut later_attempts = [Attempt::Narrowed, Attempt::Unchanged].into_iter();
    let outcome = loop {
        let outcome = supervisor.run(&call.command(plan.arguments.clone())?)?;
        if outcome.succeeded() {
            break outcome;
        }
        for (path, _) in outputs.iter().filter(|(path, before)| stamp(path).is_some_and(|now| Some(now) != *before)) {
            let _ = fs::remove_file(path);
        }
        if outcome.was_interrupted() {
            break outcome;
        }
        match later_attempts
            .by_ref()
            .filter_map(|attempt| call.plan(attempt).ok())
            .find(|next| is_worth_running(call, next, &plan))
        {
            Some(next) => plan = next,
            None => break outcome,
        }
    };
    if outcome.succeeded() {
        call.warnings(&plan).into_iter().for_each(os::warn);
    }
    record::write(call, &plan, !outcome.succeeded());
    supervisor.finish(outcome)
}

/// A repeat is not, and nor is a line with a target that the toolkit lacks, whose message would hide the real error.
fn is_worth_running(call: &Call, next: &Plan, failed: &Plan) -> bool {
    let is_repeat =
        next.arguments == failed.arguments || (next.built != Built::NvccDecides && next.built == failed.built);
    let request = &call.invocation.request;
    let is_buildable = || {
        let release = call.context.nvcc.release(&call.context.environment).ok();
        request.rejected.is_empty()
            && release.is_none_or(|release| {
                request.all().all(|image| release.builds(image.target) && release.builds(image.from))
            })
    };
    !is_repeat && (!next.unchanged || is_buildable())
}

/// Changes whenever a regular file is written or replaced.
fn stamp(path: &Path) -> Option<(u64, u64, i64, i64)> {
    path.symlink_metadata()
        .ok()
        .filter(|file| file.is_file())
        .map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}
