//! Why a build failed, as far as its journal shows.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use super::{Build, Record};
use crate::causes::{self, Cause, Situation};
use crate::nvcc::Phase;
use crate::plan::Topic;
use crate::text::{few_of, file_name, joined, shown};

#[derive(Debug, Serialize)]
pub struct Failure {
    /// The file that failed. If a call has several and its error names none of them, these are all of them.
    pub files: Vec<String>,
    /// nvcc's first error, or why the shim stopped the compile.
    pub error: Option<String>,
    pub cause: Option<Cause>,
    /// The cause and its remedy, as sentences.
    pub advice: Option<String>,
}

impl Build {
    /// Returns the first call that failed. A probe counts only if nothing can compile, as most are meant to be able to fail.
    pub fn failure(&self) -> Option<Failure> {
        let call = self
            .failed_calls
            .iter()
            .find(|call| !was_a_probe(call) || call.cause.is_some_and(Cause::breaks_every_compile))?;
        let files = failed_files(call);
        if let Some(stop) = call.remarks.iter().find(|remark| remark.topic == Topic::Stopped) {
            let error = Some(format!("it {}", stop.what));
            return Some(Failure { files, error, cause: None, advice: Some(stop.remedy.clone()) });
        }
        let lacks_a_symbol = call.error.as_deref().is_some_and(causes::is_undefined_reference);
        let foreseen = if lacks_a_symbol { self.foreseen_link_failure() } else { None };
        let cause = call.cause.or(foreseen.and_then(|foreseen| foreseen.cause));
        Some(Failure { advice: self.advice(cause, call), files, error: call.error.clone(), cause })
    }

    /// Returns the compiles that failed and were never made good, for a build that went on all the same. A probe may
    /// fail, and is known by a source that is gone or an output that is thrown away.
    pub fn ignored_failures(&self) -> impl Iterator<Item = &Record> {
        let is_real = |call: &&Record| {
            let keeps_its_output = call.phase.makes_code() && call.output.as_deref() != Some("/dev/null");
            let has_real_files = call.phase == Phase::DeviceLink || !call.sources.is_empty();
            !call.configure && keeps_its_output && has_real_files && call.sources.iter().all(|source| may_exist(source))
        };
        self.failed_calls.iter().filter(is_real)
    }

    /// Returns the summary's line about those compiles, if there are any.
    pub fn ignored_failures_line(&self) -> Option<String> {
        let first = self.ignored_failures().next()?;
        let files: BTreeSet<_> = self.ignored_failures().flat_map(failed_files).collect();
        let stop = first.remarks.iter().find(|remark| remark.topic == Topic::Stopped).map(|stop| stop.about("it"));
        let why = stop.or(first.error.clone()).map(|why| format!(": {why}")).unwrap_or_default();
        let names = few_of(files.iter().map(|path| file_name(path)));
        Some(shown(format!("The build went on although {names} failed{why}").as_bytes()))
    }

    /// Returns a file that compiled with a warning which means that it will not link. The shim may not see that link.
    pub fn foreseen_link_failure(&self) -> Option<Failure> {
        let call = self.calls.iter().find(|call| call.cause.is_some())?;
        Some(Failure {
            files: call.subjects().to_vec(),
            error: None,
            cause: call.cause,
            advice: self.advice(call.cause, call),
        })
    }

    /// Returns the remedy for the cause of a failed call, if it has one.
    fn advice(&self, cause: Option<Cause>, call: &Record) -> Option<String> {
        let files = failed_files(call);
        cause?.advice(Situation {
            file: files.first().map_or("", |path| file_name(path)),
            error: call.error.as_deref().unwrap_or_default(),
            policy: Some(&call.policy),
            pytorchs_cuda: self.pytorchs_cuda,
        })
    }
}

impl Failure {
    /// Returns a line for the file and its error, and one for the advice.
    pub fn lines(&self) -> Vec<String> {
        let name = joined(self.files.iter().map(|path| file_name(path)), " or ");
        let headline = match (&self.error, self.cause) {
            (Some(error), _) => format!("{name} failed: {error}"),
            (None, Some(Cause::TemplateKernelAcrossFiles)) => {
                format!("{name} launches a kernel that it does not define.")
            }
            (None, _) => format!("{name} failed."),
        };
        [headline].iter().chain(&self.advice).map(|line| shown(line.as_bytes())).collect()
    }
}

/// Returns true if a call threw its output away, or its source has been removed from a directory that is still there.
/// pip removes a whole tree after a real failure.
fn was_a_probe(call: &Record) -> bool {
    let was_removed = |source: &String| !may_exist(source) && Path::new(source).with_file_name("").is_dir();
    let has_scratch_source = call.cause.is_none()
        && !call.error.as_deref().is_some_and(causes::is_missing_file)
        && call.sources.iter().any(was_removed);
    call.configure || call.output.as_deref() == Some("/dev/null") || has_scratch_source
}

/// The journal cannot spell a path that is not UTF-8, so such a file cannot be shown to be gone.
fn may_exist(source: &str) -> bool {
    source.contains(char::REPLACEMENT_CHARACTER) || Path::new(source).is_file()
}

/// Returns the source that a call's error names, or all of the call's files if it names none of them.
fn failed_files(call: &Record) -> Vec<String> {
    let place = call.error.as_deref().map_or("nvcc", causes::origin_of);
    match call.subjects().iter().find(|path| file_name(path) == file_name(place)) {
        Some(path) => vec![path.clone()],
        // The journal does not list the sources of a call that has only host code.
        None if call.subjects().is_empty() => vec![place.into()],
        None => call.subjects().to_vec(),
    }
}
