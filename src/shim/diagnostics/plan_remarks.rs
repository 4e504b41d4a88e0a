//! The remarks on a call that are known before nvcc has run.

use crate::arch::dotted;
use crate::plan::{Plan, Remark, Topic};
use crate::settings::{Mode, torch};
use crate::shim::request::Call;
use crate::text::{shown, shown_path};

/// conda-forge sets it to a list with `a` and `f` targets, which CMake then asks for in every file.
pub const CMAKE_ARCHITECTURES: &str = "CUDAARCHS";

/// Returns the lines for standard error.
pub fn warnings(call: &Call, plan: &Plan) -> Vec<String> {
    let remarks = remarks(call, plan);
    let told = remarks.iter().filter(|remark| remark.topic.is_told_at_once());
    call.warnings.iter().cloned().chain(told.map(|remark| line_for(call, remark))).collect()
}

/// Returns the plan's remarks, adjusted for the rule and the variables in force, and that about the toolkit.
pub(super) fn remarks(call: &Call, plan: &Plan) -> Vec<Remark> {
    let mut remarks = plan.remarks.clone();
    // If a rule leaves its files to the build, the user expects other targets.
    if call.rule_mode().is_some_and(Mode::defers_to_build) {
        remarks.retain(|remark| remark.topic != Topic::OtherTargets);
    }
    for remark in &mut remarks {
        match (remark.topic, variable_behind_special_targets(call, plan)) {
            (Topic::Extra, Some(name)) => remark.remedy = format!("{name} asks for that."),
            (Topic::OtherTargets, Some(name @ CMAKE_ARCHITECTURES)) => {
                remark.remedy = format!("{name} asks for that in every file: unset it, or list plain targets.");
            }
            _ => {}
        }
    }
    remarks.extend(toolkit_remark(call));
    remarks
}

/// Returns a remark as one line, with the name of its file.
pub(super) fn line_for(call: &Call, remark: &Remark) -> String {
    let file = match (&remark.source, remark.topic) {
        (Some(source), _) => shown(source.as_bytes()),
        (None, Topic::LostInLink) => shown(call.invocation.link_output()),
        (None, _) => call.invocation.name(),
    };
    remark.about(&file)
}

/// Returns the variable that names an `a` or `f` target which the plan has and the policy has not.
fn variable_behind_special_targets(call: &Call, plan: &Plan) -> Option<&'static str> {
    let special = plan.built.known().iter().filter(|image| !image.target.is_plain() && !plan.wanted.contains(image));
    [CMAKE_ARCHITECTURES, torch::VARIABLE].into_iter().find(|name| {
        let list = call.context.environment.get(name).unwrap_or_default().to_string_lossy().replace('.', "");
        special.clone().any(|image| list.contains(&image.target.to_string()))
    })
}

/// Returns a remark if the build calls its own nvcc, and that lacks some of the policy's targets.
fn toolkit_remark(call: &Call) -> Option<Remark> {
    if !call.invocation.makes_device_code() {
        return None;
    }
    let &target = call.lacking.first()?;
    let release = call.release().ok()?;
    let (lacking, path) = (dotted(&call.lacking), shown_path(&call.context.nvcc.path));
    Some(Remark::new(
        Topic::ToolkitLacksTarget,
        format!("does not get {lacking}, as the build calls {path}, which is CUDA {}", release.version),
        format!("For {}, {}.", target.dotted(), release.remedy_for(target)),
    ))
}
