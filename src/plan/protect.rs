//! The protections: code behind an `a` or `f` guard is never compiled as plain, where it would be a trap.

use super::planner::{Decision, Planner, normalised};
use super::{Reason, Stop};
use crate::arch::{Image, Images, Kind, Target};
use crate::policy::Mode;

impl Planner<'_> {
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

    /// A request with only `a` or `f` targets keeps those that serve the policy, and gets nothing added.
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

    /// Beside plain targets, an `a` or `f` one takes the place of the policy's plain target for its GPU.
    fn guarded(&mut self, mut images: Images, special: &Images, plain: &Images) -> Result<Images, Stop> {
        let is_served = |target: Target| special.iter().any(|special| special.target.stands_in_for(target));
        let plain_sass = plain.targets(Kind::Sass);
        let guarded_ptx: Vec<_> = images.targets(Kind::Ptx).into_iter().filter(|&target| is_served(target)).collect();
        images.retain(|image| !is_served(image.target) || (image.is_sass() && plain_sass.contains(&image.target)));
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

    /// The request's highest plain target whose PTX serves `wanted`; failing that, one that the policy builds anyway.
    fn plain_ptx(&self, wanted: Target, plain: &Images, images: &Images) -> Result<Option<Target>, Stop> {
        let serves = |target: &Target| target.is_plain() && *target <= wanted;
        let requested: Images = plain.iter().map(|image| image.target).filter(serves).map(Image::ptx).collect();
        for candidate in requested.iter().rev() {
            if self.can_build(candidate.target)? {
                return Ok(Some(candidate.target));
            }
        }
        Ok(images.iter().map(|image| image.target).filter(serves).max())
    }
}
