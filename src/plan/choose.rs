//! The modes: which targets a call gets when the build names its own.

use super::planner::{Decision, Planner, normalised};
use super::{Fallback, Reason, Stop};
use crate::arch::{Image, Images, Kind, Target};
use crate::settings::Mode;

impl Planner<'_> {
    /// Chooses a call's images from the policy, the mode and the build's own targets, or leaves the call unchanged.
    pub(super) fn choose(&mut self) -> Result<Decision<Images>, Stop> {
        let request = &self.call.request;
        let mut mode = self.policy.mode;
        if self.facts.fallback != Fallback::None {
            self.reasons.push(Reason::PolicyFailed);
            mode = Mode::Narrow;
        }
        if self.facts.fallback == Fallback::Unchanged {
            return self.leave_unchanged(Reason::NarrowedFailed);
        }
        if let Some(target) = self.target_that_a_probe_must_fail_on()? {
            return self.leave_unchanged(Reason::Probe { target });
        }
        if self.can_identify_compiler_as_asked()? {
            return Ok(Decision::Unchanged);
        }
        let mut images = self.wanted.clone();
        if images.is_empty() {
            return self.leave_unchanged(Reason::NothingLeft);
        }
        let Some(floor) = request.floor() else { return Ok(Decision::Chosen(images)) };
        match mode {
            Mode::Force => return Ok(Decision::Chosen(images)),
            Mode::Keep => return self.leave_unchanged(Reason::Keep),
            Mode::Error => self.refuse_targets_outside_policy()?,
            Mode::Narrow if images.iter().any(|image| image.target < floor) => {
                images.retain(|image| image.target >= floor);
                if !images.has(Kind::Sass) {
                    return self.leave_unchanged(Reason::NothingAboveFloor { floor });
                }
                self.reasons.push(Reason::Narrowed { floor });
            }
            Mode::Replace | Mode::Inherit | Mode::Narrow | Mode::Merge | Mode::Try => {}
        }
        let Decision::Chosen(mut images) = self.protect(images)? else { return Ok(Decision::Unchanged) };
        if mode == Mode::Merge {
            images.extend(request.all().map(normalised));
            self.reasons.push(Reason::Merge);
        }
        Ok(Decision::Chosen(images.without_clashes()))
    }

    /// Returns true if this is CMake's compiler identification, and the toolkit has its targets. Those must then stay:
    /// CMake before 3.24 stops unless it finds them in nvcc's output.
    fn can_identify_compiler_as_asked(&self) -> Result<bool, Stop> {
        let request = &self.call.request;
        let is_identification = self.call.sources.iter().any(|source| source.ends_with(b"CMakeCUDACompilerId.cu"));
        if !is_identification || request.symbolic.is_some() || !request.rejected.is_empty() {
            return Ok(false);
        }
        for target in request.named().flat_map(|image| [image.target, image.from]) {
            if !self.can_build(target)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns a target that a probe is testing and the toolkit lacks. The probe must fail, or its project would use the target.
    ///
    /// A target that is too old counts only if the project is trying its targets in turn. Otherwise the policy replaces it.
    fn target_that_a_probe_must_fail_on(&self) -> Result<Option<Target>, Stop> {
        if self.call.request.is_empty() || !self.call.is_probe() {
            return Ok(None);
        }
        for target in self.call.request.named().flat_map(|image| [image.target, image.from]) {
            if !self.can_build(target)? && (self.call.tries_targets() || !self.release()?.has_dropped(target)) {
                return Ok(Some(target));
            }
        }
        Ok(None)
    }

    /// Fails if the build names a target outside the policy. PTX for a GPU of the policy is allowed, because most build
    /// systems add it without being asked.
    fn refuse_targets_outside_policy(&self) -> Result<(), Stop> {
        match self.call.request.images.iter().find(|requested| !requested.implied && !self.allows(requested.image)) {
            Some(outside) => Err(Stop::OutsidePolicy {
                file: self.call.name(),
                origin: outside.origin,
                image: outside.image,
                policy: self.policy.to_string(),
            }),
            None => Ok(()),
        }
    }

    /// Returns true if the policy has the target of an image that the build asks for. PTX is allowed beside SASS, but
    /// not the reverse.
    fn allows(&self, requested: Image) -> bool {
        let mut same_target = self.wanted.iter().filter(|wanted| wanted.target == requested.target);
        same_target.any(|wanted| requested.kind == Kind::Ptx || wanted.is_sass())
    }
}
