//! Rule 6: a device link fits what its inputs hold. nvlink would drop the kernels of a misfit and exit 0.

use super::choose::settled;
use super::{Planner, Reason};
use crate::arch::{Image, Kind, Suffix};
use crate::nvcc::Invocation;
use crate::os::{joined, shown};

/// One unit of relocatable code that a link takes in.
#[derive(Clone, Debug)]
pub struct LinkInput {
    pub name: String,
    pub images: Vec<Image>,
}

impl LinkInput {
    fn serves(&self, linked: Image) -> bool {
        self.images.iter().any(|image| image.links_into(linked.target))
    }
}

impl Planner<'_> {
    pub(super) fn fit_link(&mut self, mut images: Vec<Image>) -> Vec<Image> {
        if !self.call.links() {
            return images;
        }
        if !self.keeps_symbolic_arch() && images.iter().all(|image| image.kind != Kind::Sass) {
            images.extend(images.clone().into_iter().map(|image| image.as_kind(Kind::Sass)));
            self.reasons.push(Reason::LinkNeedsSass);
        }
        let inputs = self.facts.link_inputs;
        for (input, held) in inputs.iter().flat_map(|input| input.images.iter().map(move |&held| (input, held))) {
            let sass = images.iter().filter(|image| image.kind == Kind::Sass).map(|image| image.target);
            let needed: Vec<_> = match held.target.suffix {
                Suffix::Plain => continue,
                Suffix::Family => sass
                    .filter(|&target| held.target.stands_in_for(target))
                    .map(|target| target.with(Suffix::Family))
                    .collect(),
                Suffix::Specific => sass
                    .flat_map(|target| target.gpus())
                    .filter(|&gpu| held.runs_on(gpu))
                    .map(|_| held.target)
                    .collect(),
            };
            for target in needed {
                let (special, plain) = (Image::sass(target), Image::sass(target.gpu()));
                let wants_both = self.wanted.contains(&special) && inputs.iter().all(|input| input.serves(plain));
                let before = images.clone();
                images.retain(|image| wants_both || (image.kind, image.target) != (Kind::Sass, plain.target));
                images = settled(images.into_iter().chain([special]).collect());
                if images != before {
                    self.reasons.push(Reason::LinkInputNeeds { input: input.name.clone(), image: held });
                }
            }
        }
        settled(images)
    }
}

/// One line for each linked target that some input has no code for.
pub(super) fn warnings(call: &Invocation, built: &[Image], inputs: &[LinkInput]) -> Vec<String> {
    const NAMED: usize = 3;
    let warning = |&linked: &Image| {
        let misfits: Vec<_> = inputs.iter().filter(|input| !input.serves(linked)).collect();
        let named = joined(
            misfits.iter().take(NAMED).map(|input| format!("{} (holds {})", input.name, joined(&input.images, " "))),
            ", ",
        );
        let more = if misfits.len() > NAMED { format!(" and {} more", misfits.len() - NAMED) } else { String::new() };
        (!misfits.is_empty()).then(|| format!("{} gets {linked} without the kernels of {named}{more}: they have no code for it; rebuild them for {linked} if they must run there", shown(call.link_output())))
    };
    built.iter().filter(|image| image.kind == Kind::Sass).filter_map(warning).collect()
}
