//! The protections. If the build asks for an `a` or `f` target, the shim keeps it: its kernels may trap on a plain target.

use super::planner::{Decision, Planner, normalised};
use super::{Reason, Stop};
use crate::arch::{Image, Images, Kind, Target, ascending};
use crate::settings::Mode;

impl Planner<'_> {
    /// Adjusts the chosen `images` if the build asks for targets that end in `a` or `f`, since its code may need them.
    pub(super) fn protect(&mut self, images: Images) -> Result<Decision<Images>, Stop> {
        let (plain, mut special): (Images, Images) =
            self.call.request.named().map(normalised).partition(|image| image.target.is_plain());
        if special.is_empty() {
            return Ok(Decision::Chosen(images));
        }
        let gpus = self.wanted.meant_gpus();
        special.retain(|image| gpus.iter().any(|&gpu| image.runs_on(gpu)));
        let special = special.without_clashes();
        if plain.is_empty() {
            self.specialised(special, gpus)
        } else {
            self.guarded(images, &special, &plain).map(Decision::Chosen)
        }
    }

    /// Handles a request with only `a` or `f` targets. It keeps those that serve a GPU of the policy, and adds none.
    fn specialised(&mut self, mut kept: Images, gpus: Vec<Target>) -> Result<Decision<Images>, Stop> {
        if kept.is_empty() && self.policy.mode != Mode::Merge {
            return self.leave_unchanged(Reason::SpecialisedElsewhere);
        }
        let unserved: Vec<_> = gpus.into_iter().filter(|&gpu| !kept.runs_on(gpu)).collect();
        for implied in self.call.request.all().filter(|image| image.target.is_plain()) {
            let ptx = implied.as_kind(Kind::Ptx);
            if unserved.iter().any(|&gpu| ptx.runs_on(gpu)) {
                kept.insert(ptx);
            }
        }
        self.reasons.push(Reason::Specialised);
        Ok(Decision::Chosen(kept))
    }

    /// Handles a request with both kinds of targets. Each `a` or `f` target replaces the policy's plain target for its GPU.
    fn guarded(&mut self, mut images: Images, special: &Images, plain: &Images) -> Result<Images, Stop> {
        let plain_sass = plain.targets(Kind::Sass);
        let mut guarded_ptx = images.targets(Kind::Ptx);
        guarded_ptx.retain(|&target| is_replaced(target, special));
        // If the build asks for both 90 and 90a, it gets both.
        images.retain(|image| {
            !is_replaced(image.target, special) || (image.is_sass() && plain_sass.contains(&image.target))
        });
        for image in special.iter().map(|image| image.as_kind(Kind::Sass)) {
            if !images.contains(&image) {
                images.insert(image);
                self.reasons.push(Reason::Guarded { target: image.target });
            }
        }
        for wanted in guarded_ptx {
            let instead = self.plain_ptx(wanted, plain, &images)?;
            images.extend(instead.map(Image::ptx));
            if instead != Some(wanted) {
                self.reasons.push(Reason::GuardedPtx { wanted, instead });
            }
        }
        Ok(images)
    }

    /// Returns the PTX to build in place of `wanted`, whose kernels could be empty. That is the highest plain target up to
    /// `wanted` that the build requests, or else the highest that the call gets anyway.
    fn plain_ptx(&self, wanted: Target, plain: &Images, images: &Images) -> Result<Option<Target>, Stop> {
        for candidate in plain_targets_up_to(wanted, plain).into_iter().rev() {
            if self.can_build(candidate)? {
                return Ok(Some(candidate));
            }
        }
        Ok(plain_targets_up_to(wanted, images).pop())
    }
}

fn is_replaced(plain: Target, special: &Images) -> bool {
    special.iter().any(|image| image.target.stands_in_for(plain))
}

fn plain_targets_up_to(highest: Target, images: &Images) -> Vec<Target> {
    ascending(images.iter().map(|image| image.target).filter(|&target| target.is_plain() && target <= highest))
}
