//! What a plan does with each target, for `explain` and the log.

use std::fmt;

use serde::Serialize;

use super::Plan;
use crate::arch::{Built, Image, Images, Kind};
use crate::nvcc::{Invocation, Origin};
use crate::text::{joined, shown};

#[derive(Debug, Serialize)]
pub struct TargetDecision {
    pub target: String,
    /// The virtual architecture, if the target is an image.
    pub arch: Option<Image>,
    pub action: Action,
    /// Who asked for the target.
    pub from: String,
    pub why: String,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Kept,
    Dropped,
    Added,
    /// The policy has the target, but this call does not get it.
    Withheld,
}

impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl TargetDecision {
    /// Returns the virtual architecture, if it is not the target's own.
    pub fn other_arch(&self) -> Option<String> {
        self.arch.filter(|arch| !self.target.ends_with(&format!("_{}", arch.target))).map(|arch| arch.to_string())
    }
}

/// Returns what became of each target that the build or the policy names, and why.
pub fn target_decisions(call: &Invocation, plan: &Plan) -> Vec<TargetDecision> {
    let request = &call.request;
    let images: Images = request.all().chain(plan.built.known().iter().copied()).chain(plan.wanted.iter()).collect();
    let mut decisions: Vec<_> = images.iter().map(|image| about_image(image, call, plan)).collect();
    if let Some((symbolic, origin)) = request.symbolic {
        decisions.push(match plan.built {
            Built::NvccDecides => kept_value(symbolic.to_string(), origin, plan),
            Built::Images(_) => dropped_value(symbolic.to_string(), origin, "it names no target of its own"),
        });
    }
    for &(value, origin) in &request.rejected {
        decisions.push(if plan.unchanged {
            kept_value(shown(value), origin, plan)
        } else {
            dropped_value(shown(value), origin, "nvcc would reject it")
        });
    }
    decisions
}

/// Says whether one image was kept, added, withheld or dropped, who asked for it, and why.
fn about_image(image: Image, call: &Invocation, plan: &Plan) -> TargetDecision {
    let origin =
        call.request.images.iter().find(|requested| requested.image == image).map(|requested| requested.origin);
    let is_wanted = plan.wanted.contains(&image);
    let is_built = plan.built.known().contains(&image)
        || (plan.unchanged && origin.is_some())
        || (!plan.unchanged && plan.built == Built::NvccDecides && is_wanted);
    let action = match (is_built, is_wanted) {
        (true, _) if origin.is_some() => Action::Kept,
        (true, _) => Action::Added,
        (false, true) => Action::Withheld,
        (false, false) => Action::Dropped,
    };
    let why = match action {
        Action::Kept | Action::Added if is_wanted => "in the policy".into(),
        Action::Kept | Action::Added if image.kind == Kind::Lto && !plan.unchanged => "the build asks for LTO".into(),
        Action::Kept | Action::Added | Action::Withheld => reasons(plan),
        Action::Dropped if image.from != image.target => "it comes from another virtual architecture".into(),
        Action::Dropped => "not in the policy".into(),
    };
    let from = origin.map_or("the policy".into(), |origin| origin.to_string());
    TargetDecision { target: image.to_string(), arch: Some(Image::ptx(image.from)), action, from, why }
}

/// Describes a value that names no image, such as `-arch=native`, and that nvcc still gets.
fn kept_value(target: String, origin: Origin, plan: &Plan) -> TargetDecision {
    let reasons = reasons(plan);
    let why = if reasons.is_empty() { "the SASS is left to the build".into() } else { reasons };
    TargetDecision { target, arch: None, action: Action::Kept, from: origin.to_string(), why }
}

fn dropped_value(target: String, origin: Origin, why: &str) -> TargetDecision {
    TargetDecision { target, arch: None, action: Action::Dropped, from: origin.to_string(), why: why.into() }
}

/// Returns why a call gets its targets, as one line.
fn reasons(plan: &Plan) -> String {
    if plan.wanted.is_empty() && plan.reasons.is_empty() {
        "no target list is set".into()
    } else {
        joined(&plan.reasons, "; ")
    }
}
