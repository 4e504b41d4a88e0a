//! First, choose the targets.

use super::protect::taken_up;
use super::{Attempt, Chosen, Planner, Reason, Stop};
use crate::arch::{Image, Kind, Suffix};
use crate::policy::Mode;

impl Planner<'_> {
    /// The policy's images. With no capabilities set, the SASS is the request's or nvcc's default.
    pub(super) fn wanted_images(&self) -> Result<Vec<Image>, Stop> {
        if self.policy.sass.is_some() {
            return Ok(self.policy.images());
        }
        let request = &self.call.request;
        let mut images: Vec<_> = request.named().map(taken_up).filter(|image| image.kind == Kind::Sass).collect();
        if request.is_empty() && request.symbolic.is_none() {
            images.push(Image::sass(self.release()?.default_target()));
        }
        let capabilities = images.iter().copied().chain(request.named()).map(|image| image.target);
        images.extend(self.policy.ptx_beside(capabilities).into_iter().map(Image::ptx));
        Ok(settled(images))
    }

    pub(super) fn choose(&mut self) -> Result<Chosen, Stop> {
        let request = &self.call.request;
        let mut mode = self.policy.mode;
        if self.facts.attempt != Attempt::First {
            self.reasons.push(Reason::PolicyFailed);
            mode = Mode::Narrow;
        }
        if self.facts.attempt == Attempt::Untouched {
            return self.stand(Reason::NarrowedFailed);
        }
        if !request.is_empty() && self.call.is_probe() {
            for target in request.named().flat_map(|image| [image.target, image.from]) {
                if !self.can_build(target)? && !self.release()?.has_dropped(target) {
                    return self.stand(Reason::Probe { target });
                }
            }
        }
        let mut images = self.wanted.clone();
        match (mode, request.named().map(|image| image.from.gpu()).min()) {
            _ if images.is_empty() => return self.stand(Reason::NothingLeft),
            (Mode::Force, _) | (_, None) => return Ok(Some(images)),
            (Mode::Keep, _) => return self.stand(Reason::Keep),
            (Mode::Error, _) => self.refuse_strangers()?,
            (Mode::Narrow, Some(floor)) if images.iter().any(|image| image.target < floor) => {
                images.retain(|image| image.target >= floor);
                if !images.iter().any(|image| image.kind == Kind::Sass) {
                    return self.stand(Reason::NothingAboveFloor { floor });
                }
                self.reasons.push(Reason::Narrowed { floor });
            }
            _ => {}
        }
        let Some(mut images) = self.protect(images)? else { return Ok(None) };
        if mode == Mode::Merge {
            images.extend(request.all().map(taken_up));
            self.reasons.push(Reason::Merge);
        }
        Ok(Some(settled(images)))
    }

    /// PTX for a GPU of the policy is no stranger: most build systems add it unasked.
    fn refuse_strangers(&self) -> Result<(), Stop> {
        let is_wanted = |image: Image| {
            self.wanted
                .iter()
                .any(|wanted| wanted.target == image.target && (image.kind == Kind::Ptx || wanted.kind == Kind::Sass))
        };
        match self.call.request.images.iter().find(|requested| !requested.implied && !is_wanted(requested.image)) {
            Some(stranger) => Err(Stop::OutsidePolicy {
                file: self.call.name(),
                origin: stranger.origin,
                image: stranger.image,
                policy: self.policy.to_string(),
            }),
            None => Ok(()),
        }
    }
}

/// The images in order, with one for each name: the one from the highest virtual architecture, and `f` for its twin.
pub(super) fn settled(mut images: Vec<Image>) -> Vec<Image> {
    images.sort_unstable_by_key(|image| (image.kind, image.target, std::cmp::Reverse(image.from)));
    images.dedup_by_key(|image| (image.kind, image.target));
    let all = images.clone();
    let has_twin = |image: &Image| {
        all.iter().any(|other| other.kind == Kind::Sass && other.target == image.target.with(Suffix::Family))
    };
    images.retain(|image| !(image.kind == Kind::Sass && image.target.is_plain() && has_twin(image)));
    images
}
