//! What the steps of one plan share.

use super::{Change, Reason};
use crate::arch::{Image, Images, Release, Suffix, Target};
use crate::nvcc::{Invocation, Origin};
use crate::os::Word;
use crate::policy::{Policy, Sass};

/// What `on-conflict=try` falls back to when it cannot tell which target failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fallback {
    #[default]
    None,
    /// The policy's targets from the request's lowest up.
    Narrowed,
    /// The request.
    Unchanged,
}

/// Which of its plans a call gets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Step {
    pub fallback: Fallback,
    pub repairs: Vec<Change>,
    /// The virtual architectures for which the file does not compile, and which `try` therefore gives up.
    pub left_out: Vec<Target>,
}

impl Step {
    pub fn with_repairs(&self, repairs: impl IntoIterator<Item = Change>) -> Self {
        let mut step = self.clone();
        for repair in repairs {
            if !step.repairs_gpu(repair.gpu) {
                step.repairs.push(repair);
            }
        }
        step
    }

    pub fn repairs_gpu(&self, gpu: Target) -> bool {
        self.repairs.iter().any(|repair| repair.gpu == gpu)
    }

    /// Returns true if `try` has given up some of the policy.
    pub fn gives_up_targets(&self) -> bool {
        self.fallback != Fallback::None || !self.left_out.is_empty()
    }
}

/// One unit of relocatable code that a link takes in.
#[derive(Clone, Debug)]
pub struct LinkInput {
    pub name: String,
    pub images: Images,
}

#[derive(Clone, Copy, Default)]
pub struct Facts<'a> {
    /// Left out until the planner stops with [`Stop::NeedsRelease`], because it costs a question to nvcc.
    pub release: Option<&'a Release>,
    pub link_inputs: &'a [LinkInput],
    /// Words that the settings add, such as a default `-ccbin`.
    pub additions: &'a [Word],
    pub fallback: Fallback,
    pub repairs: &'a [Change],
    pub left_out: &'a [Target],
    /// What the user had in a variable, where the request is only what the shim put there.
    pub users_list: Option<&'a Images>,
    /// The policy's GPUs stand for this machine's, also in `-arch=native`.
    pub shows_gpus: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Stop {
    #[error("the plan depends on what the toolkit can build")]
    NeedsRelease,
    #[error(
        "{file}: {origin} asks for {image}, which is outside the policy ({policy}), and on-conflict is error; \
         change the build's targets, add a [[rule]], or choose another mode"
    )]
    OutsidePolicy { file: String, origin: Origin, image: Image, policy: String },
}

/// What a step makes of a call.
pub(super) enum Decision<T> {
    Chosen(T),
    /// The build's own target words stay as they are.
    Unchanged,
}

pub(super) struct Planner<'a> {
    pub call: &'a Invocation,
    pub policy: &'a Policy,
    pub facts: Facts<'a>,
    /// What the policy asks of this call.
    pub wanted: Images,
    pub reasons: Vec<Reason>,
}

impl<'a> Planner<'a> {
    pub fn new(call: &'a Invocation, policy: &'a Policy, facts: Facts<'a>) -> Result<Self, Stop> {
        let mut planner = Self { call, policy, facts, wanted: policy.images(), reasons: Vec::new() };
        if policy.sass == Sass::TheBuilds {
            planner.wanted = planner.with_the_builds_sass()?;
        }
        Ok(planner)
    }

    /// The request's SASS or nvcc's default, and the policy's PTX.
    fn with_the_builds_sass(&self) -> Result<Images, Stop> {
        let request = &self.call.request;
        let mut images: Images = request.named().map(normalised).filter(|image| image.is_sass()).collect();
        if request.is_empty() && request.symbolic.is_none() {
            images.insert(Image::sass(self.release()?.default_target()));
        }
        let ptx = self.policy.ptx_beside(images.iter().chain(request.named()).map(|image| image.target));
        images.extend(ptx.into_iter().map(Image::ptx));
        Ok(images.without_clashes())
    }

    pub fn release(&self) -> Result<&Release, Stop> {
        self.facts.release.ok_or(Stop::NeedsRelease)
    }

    /// The policy's own targets are taken on trust, which spares most calls the question.
    pub fn can_build(&self, target: Target) -> Result<bool, Stop> {
        Ok(self.policy.images().iter().any(|image| image.target == target) || self.release()?.builds(target))
    }

    pub fn leave_unchanged<T>(&mut self, reason: Reason) -> Result<Decision<T>, Stop> {
        self.reasons.push(reason);
        Ok(Decision::Unchanged)
    }

    /// With only PTX set, the SASS that `-arch=all` or `-arch=native` gives is the build's own.
    pub fn keeps_symbolic_arch(&self) -> bool {
        self.policy.sass == Sass::TheBuilds && self.call.request.symbolic.is_some()
    }
}

/// An image of the request as a plan would build it. LTO IR counts as SASS. An `a` or `f` image comes from its own
/// architecture, except that a family image from an earlier member keeps that, because its guards may test for it.
pub(super) fn normalised(image: Image) -> Image {
    let from_family = image.target.suffix == Suffix::Family && image.from.suffix == Suffix::Family;
    let from = if image.target.is_plain() || from_family { image.from } else { image.target };
    Image { from, ..image.lto_as_sass() }
}
