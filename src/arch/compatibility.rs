//! Which GPUs run the code of a target.

use super::gpus::{GPUS, Gpu};
use super::{Suffix, Target};

impl Target {
    /// Returns the GPUs that this target is meant for: its own, and for an `f` target the later ones of its family.
    pub fn gpus(self) -> impl Iterator<Item = Self> {
        let all = GPUS.iter().map(|gpu| gpu.capability);
        let later = all
            .filter(move |&gpu| self.suffix == Suffix::Family && gpu.number != self.number && self.sass_runs_on(gpu));
        std::iter::once(self.gpu()).chain(later)
    }

    /// Returns true if SASS for this target runs on `gpu`: the same one, or a later one of its family unless this ends
    /// in `a`.
    pub fn sass_runs_on(self, gpu: Self) -> bool {
        self.number == gpu.number
            || (self.suffix != Suffix::Specific && self.number < gpu.number && self.family() == gpu.family())
    }

    /// Returns true if it is uncertain. Reports disagree on whether Orin loads the SASS of earlier Ampere GPUs.
    pub fn sass_may_run_on(self, gpu: Self) -> bool {
        gpu.number == 87 && matches!(self.number, 80 | 86)
    }

    pub fn ptx_runs_on(self, gpu: Self) -> bool {
        if self.is_plain() { self.number <= gpu.number } else { self.sass_runs_on(gpu) }
    }

    /// Returns true if this is an `a` or `f` target whose SASS can replace the plain SASS for `other`.
    pub fn stands_in_for(self, other: Self) -> bool {
        !self.is_plain() && other.is_plain() && self.sass_runs_on(other)
    }

    fn family(self) -> u16 {
        Gpu::of(self).map_or(self.major() * 10, |gpu| gpu.family)
    }
}
