//! What the steps of one plan share.

use super::{Fallback, Reason, Repair};
use crate::arch::{Image, Images, Release, Suffix, Target};
use crate::nvcc::{Invocation, Origin};
use crate::os::Word;
use crate::settings::{Policy, Sass};

/// One unit of relocatable code that a link takes in.
#[derive(Clone, Debug)]
pub struct LinkInput {
    pub name: String,
    pub images: Images,
}

/// What a plan depends on besides the call and the policy.
#[derive(Clone, Copy, Default)]
pub struct Facts<'a> {
    /// Finding this out takes a call of nvcc, so it is `None` until the planner stops with [`Stop::NeedsRelease`].
    pub release: Option<&'a Release>,
    pub link_inputs: &'a [LinkInput],
    /// Arguments that the settings add, such as a default `-ccbin`.
    pub additions: &'a [Word],
    pub fallback: Fallback,
    pub repairs: &'a [Repair],
    pub left_out: &'a [Target],
    /// What the user had in `TORCH_CUDA_ARCH_LIST`, if the call requests only what `run` put there.
    pub users_list: Option<&'a Images>,
    /// The build is shown the policy's GPUs, so `-arch=native` means those too.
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

/// The result of one step of planning.
pub(super) enum Decision<T> {
    Chosen(T),
    /// The build's own target options stay as they are.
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

    /// Returns what a policy with only a PTX list asks for: the request's SASS, or nvcc's default, and that PTX.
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

    /// Returns true if the toolkit has the target. It assumes so for the policy's own, which spares most calls asking nvcc.
    pub fn can_build(&self, target: Target) -> Result<bool, Stop> {
        Ok(self.policy.images().iter().any(|image| image.target == target) || self.release()?.builds(target))
    }

    pub fn leave_unchanged<T>(&mut self, reason: Reason) -> Result<Decision<T>, Stop> {
        self.reasons.push(reason);
        Ok(Decision::Unchanged)
    }

    /// Returns true if the policy has only a PTX list, and the call's `-arch=all` or `-arch=native` must therefore stay.
    pub fn keeps_symbolic_arch(&self) -> bool {
        self.policy.sass == Sass::TheBuilds && self.call.request.symbolic.is_some()
    }
}

/// Returns a requested image in the form in which a plan would build it.
///
/// LTO IR counts as SASS. An `a` or `f` image is compiled from its own virtual architecture. The exception is an `f` image
/// from an earlier member of its family, because the source's guards may test for that member.
pub(super) fn normalised(image: Image) -> Image {
    let from_family = image.target.suffix == Suffix::Family && image.from.suffix == Suffix::Family;
    let from = if image.target.is_plain() || from_family { image.from } else { image.target };
    Image { from, ..image.lto_as_sass() }
}
