//! What a GPU inherits from the build's request, and images that are built from that.

use super::planner::Planner;
use super::{Reason, Stop};
use crate::arch::{Image, Images, Kind, Release, Suffix, Target};
use crate::nvcc::{Request, Symbolic};
use crate::policy::Mode;

/// What nvcc would have built without the shim.
pub struct Asked<'a> {
    images: Images,
    /// `-arch=native` gives each GPU its own virtual architecture.
    is_native: bool,
    release: &'a Release,
}

/// One GPU's code is to come from this virtual architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    pub gpu: Target,
    pub from: Target,
}

impl<'a> Asked<'a> {
    /// `users_list` is what the user had in a variable, where the request is only what the shim put there.
    pub fn new(request: &Request, users_list: Option<&Images>, release: &'a Release) -> Self {
        let symbolic = request.symbolic.map(|(symbolic, _)| symbolic);
        let all = release.numbers.iter().map(|&number| Image::sass(Target::plain(number)));
        let is_major = |image: &Image| image.target.number.is_multiple_of(10) || image.target == release.lowest();
        let images = match (users_list, symbolic) {
            (Some(list), _) => list.clone(),
            (None, Some(Symbolic::All)) => request.all().chain(all).collect(),
            (None, Some(Symbolic::AllMajor)) => request.all().chain(all.filter(is_major)).collect(),
            (None, None) if request.is_empty() => {
                vec![Image::sass(release.default_target()), Image::ptx(release.default_target())].into()
            }
            (None, Some(Symbolic::Native) | None) => request.all().collect(),
        };
        Self { images, is_native: users_list.is_none() && symbolic == Some(Symbolic::Native), release }
    }

    /// Returns the virtual architecture of the image that would have run on the GPU, if any would.
    pub fn serving(&self, gpu: Target) -> Option<Target> {
        let named = self.images.picked(gpu).map(|image| image.from);
        if self.is_native && named.is_none_or(|from| from.gpu() != gpu) { Some(gpu) } else { named }
    }

    /// Returns the virtual architecture that a GPU inherits, even if the toolkit has dropped it.
    pub fn inherited(&self, gpu: Target) -> Option<Target> {
        let plain_below = self.architectures().filter(|from| from.is_plain() && *from <= gpu);
        self.serving(gpu).or(plain_below.max())
    }

    /// Returns the virtual architecture that a GPU's code is compared with. `None` means that there is nothing to compare:
    /// the GPU gets `own` as the build would have it, or the build names no target.
    pub fn baseline(&self, gpu: Target, own: Target) -> Option<Target> {
        if self.serving(gpu).is_none() && self.architectures().any(|from| from == own) {
            return None;
        }
        let baseline = self.inherited(gpu).or(self.architectures().max())?;
        (baseline != own).then_some(baseline)
    }

    /// Returns the virtual architectures that may suit a GPU which is not served, the likeliest first.
    pub fn guesses(&self, gpu: Target) -> Vec<Target> {
        let highest_below = self.inherited(gpu).map(|from| self.release.nearest(from));
        let mut guesses = Vec::from_iter(highest_below);
        for guess in [gpu.with(Suffix::Specific), Target::plain(gpu.major() * 10)] {
            if self.release.builds(guess) && guess.ptx_runs_on(gpu) && !guesses.contains(&guess) {
                guesses.push(guess);
            }
        }
        guesses
    }

    /// Returns true if the build left its targets to the shim, so that nothing says which its guards need.
    pub fn is_silent(&self) -> bool {
        self.images.is_empty() && !self.is_native
    }

    /// Returns the GPUs for which the build asks for SASS.
    pub fn sass_gpus(&self) -> Vec<Target> {
        self.images.sass_gpus()
    }

    pub fn architectures(&self) -> impl Iterator<Item = Target> {
        self.images.iter().map(|image| image.from)
    }
}

impl Planner<'_> {
    /// Applies the mode `inherit`, then the repairs, and then leaves out what `try` found not to compile.
    /// A link of objects and a prebuilt input have no virtual architecture to choose.
    pub(super) fn inherit(&mut self, mut images: Images) -> Result<Images, Stop> {
        if (self.call.sources.is_empty() && self.call.links()) || !self.call.device_inputs.is_empty() {
            return Ok(images);
        }
        let mut changes = self.facts.repairs.to_vec();
        if self.policy.mode == Mode::Inherit {
            let release = self.release()?;
            let asked = Asked::new(&self.call.request, self.facts.users_list, release);
            let mut dropped = None;
            for gpu in self.wanted.meant_gpus() {
                let inherited = asked.inherited(gpu).filter(|&from| from != gpu);
                dropped = dropped.or(inherited.filter(|&from| !release.builds(from)));
                if changes.iter().all(|change| change.gpu != gpu) {
                    changes.push(Change { gpu, from: inherited.map_or(gpu, |from| release.nearest(from)) });
                }
            }
            self.reasons.push(Reason::Inherited { dropped });
        }
        if !self.facts.repairs.is_empty() {
            self.reasons.push(Reason::Repaired);
        }
        changes.sort_by_key(|change| change.gpu);
        for change in changes {
            images = self.with_ptx_from(self.with_sass_from(images, change), change);
        }
        if !self.facts.left_out.is_empty() {
            images.retain(|image| !self.facts.left_out.contains(&image.from));
            self.reasons.insert(0, Reason::PolicyFailed);
        }
        Ok(images)
    }

    fn with_sass_from(&self, images: Images, Change { gpu, from }: Change) -> Images {
        let is_policys_own = |image: &Image| !image.target.is_plain() && self.wanted.contains(image);
        let loaded = images.picked(gpu).filter(|image| image.is_sass() && image.from != from);
        let Some(loaded) = loaded.filter(|image| !is_policys_own(image)) else { return images };
        // Of a family's image that also serves other GPUs, this one gets a copy.
        let own = Image::sass(gpu.with(loaded.target.suffix));
        let rebuilt = |image: Image| {
            if !image.is_sass() || image.target.gpu() != gpu || is_policys_own(&image) {
                return image;
            }
            Image { target: gpu.with(image.target.suffix.max(from.suffix)), from, ..image }
        };
        images.iter().chain([own]).map(rebuilt).collect::<Images>().without_clashes()
    }

    /// The PTX for that GPU, and if it has no SASS any other that the driver would prefer.
    fn with_ptx_from(&self, images: Images, Change { gpu, from }: Change) -> Images {
        let has_sass = images.picked(gpu).is_some_and(Image::is_sass);
        let is_in_the_way = |target: Target| target == gpu || (!has_sass && from < target && target < gpu);
        let lowered = |image: Image| match image.kind {
            Kind::Ptx if image.target.is_plain() && is_in_the_way(image.target) => Image::ptx(from.gpu()),
            _ => image,
        };
        images.iter().map(lowered).collect()
    }
}
