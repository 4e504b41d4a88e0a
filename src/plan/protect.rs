//! Protections 1 and 2: code behind an `a` or `f` guard is never compiled as plain, where it would be a trap.

use super::{Chosen, Planner, Reason, Stop};
use crate::arch::{Image, Kind, Suffix, Target};
use crate::policy::Mode;

impl Planner<'_> {
    pub(super) fn protect(&mut self, images: Vec<Image>) -> Result<Chosen, Stop> {
        let (plain, mut special): (Vec<_>, Vec<_>) =
            self.call.request.named().map(taken_up).partition(|image| image.target.is_plain());
        if special.is_empty() {
            return Ok(Some(images));
        }
        special.retain(|image| self.policy_gpus().any(|gpu| image.runs_on(gpu)));
        special = super::choose::settled(special);
        if plain.is_empty() { self.specialised(special) } else { self.guarded(images, &special, &plain).map(Some) }
    }

    /// PTX names a GPU too: compiled just in time there, it would meet the guards.
    pub(super) fn policy_gpus(&self) -> impl Iterator<Item = Target> {
        self.wanted.iter().flat_map(|image| image.target.gpus())
    }

    fn specialised(&mut self, mut kept: Vec<Image>) -> Result<Chosen, Stop> {
        if kept.is_empty() && self.policy.mode != Mode::Merge {
            return self.stand(Reason::SpecialisedElsewhere);
        }
        let unserved: Vec<_> = self.policy_gpus().filter(|&gpu| !kept.iter().any(|image| image.runs_on(gpu))).collect();
        let implied_plain =
            self.call.request.all().filter(|image| image.target.is_plain()).map(|image| image.as_kind(Kind::Ptx));
        kept.extend(implied_plain.filter(|image| unserved.iter().any(|&gpu| image.runs_on(gpu))));
        self.reasons.push(Reason::Specialised);
        Ok(Some(kept))
    }

    fn guarded(&mut self, mut images: Vec<Image>, special: &[Image], plain: &[Image]) -> Result<Vec<Image>, Stop> {
        let is_served = |image: &Image| special.iter().any(|special| special.target.stands_in_for(image.target));
        let is_requested =
            |image: &Image| plain.iter().any(|plain| plain.kind == Kind::Sass && plain.target == image.target);
        images.retain(|image| image.kind != Kind::Sass || !is_served(image) || is_requested(image));
        let guarded_ptx: Vec<_> = images.extract_if(.., |image| image.kind == Kind::Ptx && is_served(image)).collect();
        for image in special.iter().map(|image| image.as_kind(Kind::Sass)) {
            if !images.contains(&image) {
                images.push(image);
                self.reasons.push(Reason::Guarded { target: image.target });
            }
        }
        for wanted in guarded_ptx.into_iter().map(|image| image.target) {
            let instead = self.plain_ptx(wanted, plain, &images)?;
            images.extend(instead.map(Image::ptx));
            if instead != Some(wanted) {
                self.reasons.push(Reason::GuardedPtx { wanted, instead });
            }
        }
        Ok(images)
    }

    /// The request's highest plain target whose PTX serves `wanted`; failing that, one that the policy builds anyway.
    fn plain_ptx(&self, wanted: Target, plain: &[Image], images: &[Image]) -> Result<Option<Target>, Stop> {
        let serves = |target: &Target| target.is_plain() && *target <= wanted;
        let mut requested: Vec<_> = plain.iter().map(|image| image.target).filter(serves).collect();
        requested.sort_unstable();
        while let Some(target) = requested.pop() {
            if self.can_build(target)? {
                return Ok(Some(target));
            }
        }
        Ok(images.iter().map(|image| image.target).filter(serves).max())
    }
}

/// An image of the request as a plan takes it up. An `a` or `f` one comes from its own architecture, except that a
/// family image from an earlier member keeps that, because its guards may test for it.
pub(super) fn taken_up(image: Image) -> Image {
    let from_family = image.target.suffix == Suffix::Family && image.from.suffix == Suffix::Family;
    Image {
        from: if image.target.is_plain() || from_family { image.from } else { image.target },
        ..image.lto_as_sass()
    }
}
