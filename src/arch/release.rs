use std::fmt;

use super::toolkits::TOOLKITS;
use super::{Gpu, Suffix, Target};

/// A toolkit release or a PTX ISA version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u16, pub u16);

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let (major, minor) = text.split_once('.')?;
        Some(Self(major.parse().ok()?, minor.parse().ok()?))
    }

    /// Returns the toolkits that this program knows of, the oldest first.
    pub fn known_toolkits() -> impl DoubleEndedIterator<Item = Self> {
        TOOLKITS.iter().map(|toolkit| toolkit.version)
    }

    /// The PTX ISA that a toolkit of this version writes.
    pub fn ptx_isa(self) -> Self {
        let known = TOOLKITS.iter().find(|toolkit| toolkit.version == self);
        known.map_or(Self(self.0.saturating_sub(4), self.1), |toolkit| toolkit.ptx_isa)
    }

    /// The toolkit that writes this PTX ISA, if only one does.
    pub fn toolkit(self) -> Option<Self> {
        let mut writers = TOOLKITS.iter().filter(|toolkit| toolkit.ptx_isa == self);
        writers.next().filter(|_| writers.next().is_none()).map(|toolkit| toolkit.version)
    }

    /// The major version of the toolkits that write this PTX ISA.
    pub fn toolkit_major(self) -> u16 {
        self.0.saturating_add(4)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.0, self.1)
    }
}

/// What one toolkit can build.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release {
    pub version: Version,
    /// From `--list-gpu-code`, which names no `a` or `f` target.
    pub numbers: Vec<u16>,
}

/// The first toolkit that takes the target's suffix on its number, if any does.
fn first_with_suffix(target: Target) -> Option<Version> {
    match target.suffix {
        Suffix::Plain => Some(Version::default()),
        Suffix::Specific => (target.number >= 90).then_some(Version(12, 0)),
        Suffix::Family => (target.number >= 100).then_some(Version(12, 9)),
    }
}

/// Where to find a virtual architecture that this toolkit lacks: "compute_70 needs CUDA 9.1 to 12.x".
pub fn needed_toolkit(target: Target) -> String {
    let toolkits = match Gpu::of(target) {
        Some(gpu) if target.is_plain() || gpu.last_toolkit.is_some() => gpu.toolkits(),
        Some(gpu) => format!("CUDA {} or later", gpu.first_toolkit.max(first_with_suffix(target).unwrap_or_default())),
        None => "another toolkit".into(),
    };
    format!("compute_{target} needs {toolkits}")
}

impl Release {
    /// A toolkit too old to list its architectures gets those that its version is known to have.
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

    /// Whether only older toolkits build the target.
    pub fn has_dropped(&self, target: Target) -> bool {
        let gone = Gpu::of(target).is_some_and(|gpu| gpu.is_dropped_by(self.version));
        !self.builds(target) && (gone || self.numbers.first().is_some_and(|&lowest| target.number < lowest))
    }

    pub fn lowest(&self) -> Target {
        Target::plain(self.numbers.first().copied().unwrap_or_default())
    }

    /// The target itself if it can be built, else the highest plain one below it, else the lowest.
    pub fn nearest(&self, target: Target) -> Target {
        let below = self.numbers.iter().rfind(|&&number| number <= target.number).map(|&number| Target::plain(number));
        if self.builds(target) { target } else { below.unwrap_or(self.lowest()) }
    }

    /// What nvcc builds when it is given no target.
    pub fn default_target(&self) -> Target {
        Target::plain(self.numbers.first().map_or(52, |&lowest| lowest.max(52)))
    }

    /// What to do about a target that this toolkit cannot build.
    pub fn way_out(&self, target: Target) -> String {
        match (target.number, Gpu::of(target), first_with_suffix(target)) {
            (101, ..) if self.version.0 >= 13 => {
                "10.1 is called 11.0 from CUDA 13, so write 11.0 or use CUDA 12.8 or 12.9".into()
            }
            (110, ..) if self.numbers.contains(&101) => {
                "11.0 is called 10.1 before CUDA 13, so write 10.1 or use CUDA 13.0 or later".into()
            }
            (_, Some(&Gpu { last_toolkit: Some(last), .. }), _) if last < self.version.0 => {
                format!("CUDA {}.0 dropped it, so use a CUDA {last} toolkit or take it off the list", last + 1)
            }
            (_, Some(gpu), Some(suffix_first)) => {
                format!(
                    "it needs CUDA {} or later, so use such a toolkit or take it off the list",
                    gpu.first_toolkit.max(suffix_first)
                )
            }
            _ => {
                let known: Vec<_> = self.numbers.iter().map(|&number| Target::plain(number).dotted()).collect();
                format!("choose from {}", known.join(", "))
            }
        }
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
        assert!(old.way_out(family).contains("12.9"));
        assert!(
            new.has_dropped(Target::plain(70))
                && new.has_dropped(Target::plain(101))
                && !new.has_dropped(Target::plain(999))
        );
        assert_eq!((old.default_target().number, new.default_target().number), (52, 75));
        assert_eq!((old.version.ptx_isa(), new.version.ptx_isa()), (Version(8, 7), Version(9, 0)));
    }
}
