//! Which targets one toolkit can build, and what to tell a user who wants another.

use super::{Gpu, Suffix, Target, Version};

/// What one toolkit can build.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    pub version: Version,
    /// The architectures that `--list-gpu-code` prints. It lists no `a` or `f` target.
    pub numbers: Vec<u16>,
}

/// Returns the first toolkit that accepts the target's suffix, or `None` if no toolkit has such a target.
fn first_with_suffix(target: Target) -> Option<Version> {
    match target.suffix {
        Suffix::Plain => Some(Version::default()),
        Suffix::Specific if target.number >= 90 => Some(Version(12, 0)),
        Suffix::Family if target.number >= 100 => Some(Version(12, 9)),
        Suffix::Specific | Suffix::Family => None,
    }
}

/// Says which toolkits have a virtual architecture: "compute_70 needs CUDA 9.1 to 12.x".
pub fn needed_toolkit(target: Target) -> String {
    let toolkits = match Gpu::of(target) {
        Some(gpu) if target.is_plain() || gpu.last_toolkit.is_some() => gpu.toolkits(),
        Some(gpu) => format!("CUDA {} or later", gpu.first_toolkit.max(first_with_suffix(target).unwrap_or_default())),
        None => "another toolkit".into(),
    };
    format!("compute_{target} needs {toolkits}")
}

impl Release {
    /// Describes a toolkit that builds the architectures `numbers`. Old toolkits cannot list theirs, so if `numbers` is
    /// empty, they come from the table of GPUs.
    pub fn new(version: Version, mut numbers: Vec<u16>) -> Self {
        if numbers.is_empty() {
            let current = Gpu::capabilities(|gpu| gpu.first_toolkit <= version && !gpu.is_dropped_by(version));
            numbers = current.iter().map(|gpu| gpu.number).collect();
        }
        numbers.sort_unstable();
        Self { version, numbers }
    }

    pub fn builds(&self, target: Target) -> bool {
        self.numbers.contains(&target.number) && first_with_suffix(target).is_some_and(|first| first <= self.version)
    }

    /// Returns true if only older toolkits build the target.
    pub fn has_dropped(&self, target: Target) -> bool {
        let gone = Gpu::of(target).is_some_and(|gpu| gpu.is_dropped_by(self.version));
        !self.builds(target) && (gone || self.numbers.first().is_some_and(|&lowest| target.number < lowest))
    }

    pub fn lowest(&self) -> Target {
        Target::plain(self.numbers.first().copied().unwrap_or_default())
    }

    /// Returns the target if this toolkit builds it. Otherwise returns the highest one below it, or else the lowest.
    pub fn nearest(&self, target: Target) -> Target {
        if self.builds(target) {
            return target;
        }
        match self.numbers.iter().rfind(|&&number| number <= target.number) {
            Some(&below) => Target::plain(below),
            None => self.lowest(),
        }
    }

    /// Returns what nvcc builds when it is given no target. That is its lowest, but never below 5.2.
    pub fn default_target(&self) -> Target {
        Target::plain(self.lowest().number.max(52))
    }

    /// Says what to do about a target that this toolkit cannot build.
    pub fn remedy_for(&self, target: Target) -> String {
        if target.number == 101 && self.version.0 >= 13 {
            return "10.1 is called 11.0 from CUDA 13, so write 11.0 or use CUDA 12.8 or 12.9".into();
        }
        if target.number == 110 && self.numbers.contains(&101) {
            return "11.0 is called 10.1 before CUDA 13, so write 10.1 or use CUDA 13.0 or later".into();
        }
        if let Some(gpu) = Gpu::of(target) {
            if let Some(last) = gpu.last_toolkit
                && last < self.version.0
            {
                return format!("CUDA {}.0 dropped it, so use a CUDA {last} toolkit or take it off the list", last + 1);
            }
            if let Some(first_with_suffix) = first_with_suffix(target) {
                let first = gpu.first_toolkit.max(first_with_suffix);
                return format!("it needs CUDA {first} or later, so use such a toolkit or take it off the list");
            }
        }
        let known: Vec<_> = self.numbers.iter().map(|&number| Target::plain(number).dotted()).collect();
        format!("choose from {}", known.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_toolkit_knows_what_is_too_old_and_too_new() {
        let (old, new) = (Release::new(Version(12, 8), vec![]), Release::new(Version(13, 0), vec![]));
        let family = Target::plain(100).with(Suffix::Family);
        assert!(!old.builds(family) && !old.has_dropped(family) && new.builds(family));
        assert!(old.remedy_for(family).contains("12.9"));
        assert!(
            new.has_dropped(Target::plain(70))
                && new.has_dropped(Target::plain(101))
                && !new.has_dropped(Target::plain(999))
        );
        assert_eq!((old.default_target().number, new.default_target().number), (52, 75));
        assert_eq!((old.version.ptx_isa(), new.version.ptx_isa()), (Version(8, 7), Version(9, 0)));
    }
}
