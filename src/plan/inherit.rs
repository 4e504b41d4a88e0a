//! Building a GPU's images from another virtual architecture than its own, for `inherit`, for ties and for repairs.

use super::planner::Planner;
use super::{BuildTargets, Reason, Repair, Stop, Tie};
use crate::arch::{Image, Images, Kind};
use crate::settings::Mode;

impl Planner<'_> {
    /// Applies the mode `inherit`, the ties and the repairs. Then it leaves out the targets for which `try` has seen the file fail.
    pub(super) fn inherit(&mut self, mut images: Images) -> Result<Images, Stop> {
        // A link of objects and a prebuilt input have no virtual architecture to choose.
        if (self.call.sources.is_empty() && self.call.links()) || !self.call.device_inputs.is_empty() {
            return Ok(images);
        }
        let mut repairs = self.facts.repairs.to_vec();
        if self.policy.mode == Mode::Inherit {
            let release = self.release()?;
            let asked = BuildTargets::new(&self.call.request, self.facts.users_list, release);
            let mut dropped = None;
            for gpu in self.wanted.meant_gpus() {
                let inherited = asked.inherited(gpu).filter(|&from| from != gpu);
                dropped = dropped.or(inherited.filter(|&from| !release.builds(from)));
                // `inherit` is the same as a repair for every GPU.
                if repairs.iter().all(|repair| repair.gpu != gpu) {
                    repairs.push(Repair { gpu, from: inherited.map_or(gpu, |from| release.nearest(from)) });
                }
            }
            self.reasons.push(Reason::Inherited { dropped });
        } else if self.policy.mode != Mode::Force {
            images = self.keep_ties(images)?;
        }
        if !self.facts.repairs.is_empty() {
            self.reasons.push(Reason::Repaired);
        }
        repairs.sort_by_key(|repair| repair.gpu);
        for repair in repairs {
            images = with_ptx_from(self.with_sass_from(images, repair), repair);
        }
        if !self.facts.left_out.is_empty() {
            images.retain(|image| !self.facts.left_out.contains(&image.from));
            self.reasons.insert(0, Reason::PolicyFailed);
        }
        Ok(images)
    }

    /// Gives each GPU that a [`Tie`] holds the architecture that it inherits. If the toolkit or the policy rules that
    /// out, the check finds what that costs.
    fn keep_ties(&mut self, mut images: Images) -> Result<Images, Stop> {
        for tie in Tie::all_in(self.call) {
            let release = self.release()?;
            let asked = BuildTargets::new(&self.call.request, None, release);
            let before = images.clone();
            for gpu in self.wanted.meant_gpus() {
                let Some(inherited) = asked.inherited(gpu).filter(|&from| tie.holds(gpu, from)) else { continue };
                let repair = Repair { gpu, from: release.nearest(inherited) };
                images = with_ptx_from(self.with_sass_from(images, repair), repair);
            }
            if images != before {
                self.reasons.push(Reason::Tied(tie));
            }
        }
        Ok(images)
    }

    /// Returns the images with the SASS for one GPU compiled from the repair's virtual architecture.
    fn with_sass_from(&self, images: Images, Repair { gpu, from }: Repair) -> Images {
        let Some(loaded) = images.picked(gpu) else { return images };
        if !loaded.is_sass() || loaded.from == from || self.is_suffixed_in_policy(loaded) {
            return images;
        }
        // The loaded image may serve other GPUs too, so this GPU gets one of its own.
        let own = Image::sass(gpu.with(loaded.target.suffix));
        let mut rebuilt = Images::default();
        for image in images.iter().chain([own]) {
            if image.is_sass() && image.target.gpu() == gpu && !self.is_suffixed_in_policy(image) {
                rebuilt.insert(Image { target: gpu.with(image.target.suffix.max(from.suffix)), from, ..image });
            } else {
                rebuilt.insert(image);
            }
        }
        rebuilt.without_clashes()
    }

    /// Returns true for an `a` or `f` image that the policy itself names. Such an image is never changed.
    fn is_suffixed_in_policy(&self, image: Image) -> bool {
        !image.target.is_plain() && self.wanted.contains(&image)
    }
}

/// Returns the images with the PTX for one GPU lowered to the repair's virtual architecture. If the GPU has no SASS, any
/// PTX in between is lowered too, because the driver would prefer it.
fn with_ptx_from(images: Images, Repair { gpu, from }: Repair) -> Images {
    let has_sass = images.picked(gpu).is_some_and(Image::is_sass);
    let mut lowered = Images::default();
    for image in images.iter() {
        let is_in_between = from < image.target && image.target < gpu;
        let is_for_gpu = image.target == gpu || (!has_sass && is_in_between);
        let is_plain_ptx = image.kind == Kind::Ptx && image.target.is_plain();
        lowered.insert(if is_plain_ptx && is_for_gpu { Image::ptx(from.gpu()) } else { image });
    }
    lowered
}
