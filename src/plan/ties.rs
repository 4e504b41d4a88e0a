//! The flags that tie a build to its own virtual architectures. All its files share them, so every file can inherit.

use std::fmt;

use super::macros::target_in_macro;
use crate::arch::{Image, Kind, Target};
use crate::nvcc::Invocation;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tie {
    /// The build asks for this SASS of 7.0 or later from a virtual architecture below 7.0.
    Lockstep(Image),
    /// This definition holds one of the build's targets. The host code follows it, and the device code `__CUDA_ARCH__`.
    TargetInMacro(String),
}

impl Tie {
    /// Returns the ties that a compile's flags show.
    pub fn all_in(call: &Invocation) -> Vec<Self> {
        if call.sources.is_empty() || call.request.is_empty() {
            return Vec::new();
        }
        let is_lockstep =
            |image: &Image| image.kind != Kind::Ptx && image.from.keeps_lockstep() && !image.target.keeps_lockstep();
        let lockstep = call.request.named().filter(is_lockstep).max().map(Self::Lockstep);
        lockstep.into_iter().chain(target_in_macro(call).map(Self::TargetInMacro)).collect()
    }

    /// Returns true if a GPU must keep the virtual architecture that it inherits.
    pub fn holds(&self, gpu: Target, inherited: Target) -> bool {
        match self {
            Self::Lockstep(_) => inherited.keeps_lockstep() && !gpu.keeps_lockstep(),
            Self::TargetInMacro(_) => inherited.gpu() != gpu,
        }
    }
}

impl fmt::Display for Tie {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lockstep(image) => write!(formatter, "the build asks for lockstep warps, with {}", image.described()),
            Self::TargetInMacro(definition) => write!(formatter, "the build has its target in -D{definition} too"),
        }
    }
}
