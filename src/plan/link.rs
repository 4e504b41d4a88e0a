//! Fitting a link's targets to what its inputs hold. If an input lacks a target, nvlink drops its kernels and exits 0.

use super::planner::Planner;
use super::{LinkInput, Reason, Remark, Topic};
use crate::arch::{Built, Image, Images, Kind, Suffix, Target};
use crate::text::few_of;

impl LinkInput {
    pub(super) fn serves(&self, linked: Target) -> bool {
        self.images.iter().any(|image| image.links_into(linked))
    }
}

impl Planner<'_> {
    /// Adds the `a` and `f` targets that the link's inputs need.
    pub(super) fn fit_link(&mut self, mut images: Images) -> Images {
        if !self.call.links() {
            return images;
        }
        if !self.keeps_symbolic_arch() && !images.has(Kind::Sass) {
            images.extend(images.clone().iter().map(|image| image.as_kind(Kind::Sass)));
            self.reasons.push(Reason::LinkNeedsSass);
        }
        for input in self.facts.link_inputs {
            for held in input.images.iter() {
                for target in special_targets_for(held, &images) {
                    let fitted = self.with_special_target(&images, target);
                    if fitted != images {
                        self.reasons.push(Reason::LinkInputNeeds { input: input.name.clone(), image: held });
                        images = fitted;
                    }
                }
            }
        }
        images.without_clashes()
    }

    /// Adds an `a` or `f` target in place of the plain one. The plain one stays only if the policy names both, and every
    /// input can be linked for it.
    fn with_special_target(&self, images: &Images, target: Target) -> Images {
        let (special, plain) = (Image::sass(target), target.gpu());
        let keeps_twin = self.wanted.contains(&special) && self.inputs_serve(plain);
        let others = images.iter().filter(|image| keeps_twin || !(image.is_sass() && image.target == plain));
        others.chain([special]).collect::<Images>().without_clashes()
    }

    pub(super) fn inputs_serve(&self, linked: Target) -> bool {
        self.facts.link_inputs.iter().all(|input| input.serves(linked))
    }

    /// Returns a remark for each linked target that some input has no code for.
    pub(super) fn lost_in_link(&self, built: &Built) -> Vec<Remark> {
        let mut remarks = Vec::new();
        for linked in built.known().iter().filter(|image| image.is_sass()) {
            let lacking = self.facts.link_inputs.iter().filter(|input| !input.serves(linked.target));
            let names = few_of(lacking.map(|input| format!("{} (holds {})", input.name, input.images)));
            if !names.is_empty() {
                let what = format!("gets {linked} without the kernels of {names}, which have no code for it");
                remarks.push(Remark::new(
                    Topic::LostInLink,
                    what,
                    format!("Rebuild them for {linked} if they must run there."),
                ));
            }
        }
        remarks
    }
}

/// Returns the `a` or `f` targets that a link for `images` must name, so that nvlink uses the input image `held`.
fn special_targets_for(held: Image, images: &Images) -> Vec<Target> {
    let linked = images.targets(Kind::Sass).into_iter();
    match held.target.suffix {
        Suffix::Plain => Vec::new(),
        Suffix::Family => {
            let served = linked.filter(|&target| held.target.stands_in_for(target));
            served.map(|target| target.with(Suffix::Family)).collect()
        }
        Suffix::Specific if linked.flat_map(Target::gpus).any(|gpu| held.runs_on(gpu)) => vec![held.target],
        Suffix::Specific => Vec::new(),
    }
}
