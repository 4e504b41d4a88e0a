//! Writing a call's line to the journals. A failure to do so never fails a compile.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::SystemTime;

use super::plan_remarks;
use crate::arch::Image;
use crate::journal::{self, CheckResult, HostFailure, IfMissing, Line, Notice, Record};
use crate::os::{self, Environment};
use crate::plan::{Plan, Topic};
use crate::shim::request::{Call, QueriedGpus, Route, run_journals};
use crate::store::RunFile;
use crate::text::joined;

/// Enough for the rules that a person writes by hand.
const RECORDED_PATTERNS: usize = 20;

/// Returns the record of what is known before nvcc has run.
pub fn planned_record(call: &Call, plan: &Plan) -> Record {
    let invocation = &call.invocation;
    let output = if invocation.links() { Some(invocation.link_output()) } else { invocation.output };
    let sources = invocation.sources.iter().chain(&invocation.device_inputs);
    let patterns = call.context.settings.rules.iter().flat_map(|rule| &rule.files);
    Record {
        schema: Record::SCHEMA,
        time: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs()),
        phase: invocation.phase,
        sources: sources.map(|source| Record::text_of(&call.absolute(source))).collect(),
        output: output.map(|output| Record::text_of(&call.absolute(output))),
        configure: invocation.configures(),
        on_conflict: call.mode().unwrap_or_default(),
        policy: plan.wanted.clone(),
        requested: invocation.request.all().map(|image| Image::new(image.kind, image.target)).collect(),
        built: plan.built.clone(),
        arch_list: plan.built.known().iter().map(|image| Image::ptx(image.from.gpu())).collect(),
        unchanged: plan.unchanged,
        exception: if plan.is_exception { Some(joined(&plan.reasons, "; ")) } else { None },
        rule: call.rule.map(|index| index + 1),
        general_policy: call.rule.and(call.context.settings.general.policy()).map(|policy| policy.images()),
        intercepted: call.context.route != Route::Called,
        shown_gpu: match call.context.settings.shown_gpus()[..] {
            [lowest, _, ..] if call.probe_queries == Some(QueriedGpus::TheFirst) => Some(Image::sass(lowest)),
            _ => None,
        },
        check: plan.remarks.iter().find(|remark| remark.topic == Topic::Unchecked).map(|_| CheckResult::Unchecked),
        remarks: plan_remarks::remarks(call, plan),
        patterns: patterns.take(RECORDED_PATTERNS).map(|glob| glob.as_str().into()).collect(),
        ..Record::default()
    }
}

pub fn append(call: &Call, record: Record) {
    append_to(call.journals(), &Line::Call(record));
}

pub fn append_to_runs(environment: &Environment, notice: Notice) {
    append_to(run_journals(environment), &Line::Notice(notice));
}

/// Only the run's own journal, which is the last, gets it. One that spans several runs would never learn that the file has
/// compiled since.
pub fn append_host_failure(environment: &Environment, failure: HostFailure) {
    append_to(run_journals(environment).last(), &Line::Notice(Notice::HostFailure(failure)));
}

/// Writes a line to each journal. A failure is a warning, and never fails the compile.
pub(super) fn append_to(journals: impl IntoIterator<Item = (PathBuf, IfMissing)>, line: &Line) {
    for (path, if_missing) in journals {
        let Err(cause) = journal::append(&path, line, if_missing) else { continue };
        if if_missing == IfMissing::Fail {
            if cause.kind() == ErrorKind::NotFound {
                continue;
            }
            RunFile::mark_gap(&path, &cause);
        }
        os::warn(format_args!(
            "cannot write the journal '{}', so it lacks this call: {cause}. Check its directory and the free space.",
            path.display()
        ));
    }
}
