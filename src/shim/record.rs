use std::path::Path;
use std::time::SystemTime;

use super::Call;
use crate::arch::Image;
use crate::journal::{self, Record};
use crate::os::{self, joined};
use crate::plan::Plan;

/// Enough for the rules that a person writes by hand.
const RECORDED_PATTERNS: usize = 20;

/// Adds the call to the journal, if there is one. Trouble with it never fails a compile.
pub fn write(call: &Call, plan: &Plan, failed: bool) {
    let Some(path) = call.context.settings.journal.as_deref().map(Path::new) else { return };
    let invocation = &call.invocation;
    let absolute = |path: &[u8]| Record::text_of(&call.absolute(path));
    let default_output = invocation.links().then(|| invocation.link_output());
    let patterns = call.context.settings.rules.iter().flat_map(|rule| &rule.files);
    let record = Record {
        schema: Record::SCHEMA,
        time: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs()),
        phase: invocation.phase,
        sources: invocation.sources.iter().chain(&invocation.device_inputs).map(|source| absolute(source)).collect(),
        output: invocation.output.or(default_output).map(absolute),
        configure: invocation.is_probe() || invocation.identifies_compiler(),
        on_conflict: call.policy.as_ref().map(|policy| policy.mode).unwrap_or_default(),
        policy: plan.wanted.clone(),
        requested: invocation.request.all().map(|image| Image::new(image.kind, image.target)).collect(),
        built: plan.built.clone(),
        arch_list: plan.built.known().iter().map(|image| Image::ptx(image.from.gpu())).collect(),
        unchanged: plan.unchanged,
        exception: plan.is_exception.then(|| joined(&plan.reasons, "; ")),
        failed,
        patterns: patterns.take(RECORDED_PATTERNS).map(|glob| glob.as_str().into()).collect(),
    };
    if let Err(cause) = journal::append(path, &record) {
        os::warn(format_args!(
            "cannot write the journal '{}': {cause}; the compile goes on without it",
            path.display()
        ));
    }
}
