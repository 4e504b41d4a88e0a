use crate::arch::Target;

/// Which images of a file are decompressed and read. Each command asks for no more than it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Only the small images that show whether a unit is a stub, or which toolkit built it.
    Headers,
    /// Like `Headers`, but it skips all but relocatable code.
    LinkInputs,
    /// Only the images that a device link made. Each unit also gets a digest.
    Identities,
    /// The images that these GPUs load. Others are read only if those have no working kernel.
    ForGpus(&'static [Target]),
    /// Every image.
    Kernels,
    /// Every image. Each unit also gets a digest.
    Digests,
}

impl Depth {
    pub fn opens_all(self) -> bool {
        matches!(self, Self::Kernels | Self::Digests)
    }
}
