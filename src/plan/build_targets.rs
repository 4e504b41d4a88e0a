//! What each GPU would have run without the shim.

use crate::arch::{Image, Images, Release, Suffix, Target};
use crate::nvcc::{Request, Symbolic};

/// What nvcc would have built without the shim.
pub struct BuildTargets<'a> {
    images: Images,
    /// `-arch=native` gives each GPU its own virtual architecture.
    is_native: bool,
    release: &'a Release,
}

impl<'a> BuildTargets<'a> {
    /// Works out the images that plain nvcc would build for a request, with `all` and the default target spelled out.
    ///
    /// `users_list` is what the user had in `TORCH_CUDA_ARCH_LIST`, if the call requests only what `run` put there.
    pub fn new(request: &Request, users_list: Option<&Images>, release: &'a Release) -> Self {
        let symbolic = request.symbolic.map(|(symbolic, _)| symbolic);
        let all = release.numbers.iter().map(|&number| Image::sass(Target::plain(number)));
        let major =
            all.clone().filter(|image| image.target.number.is_multiple_of(10) || image.target == release.lowest());
        let images = match (users_list, symbolic) {
            (Some(list), _) => list.clone(),
            (None, Some(Symbolic::All)) => request.all().chain(all).collect(),
            (None, Some(Symbolic::AllMajor)) => request.all().chain(major).collect(),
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
        if baseline == own { None } else { Some(baseline) }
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
