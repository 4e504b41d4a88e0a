use std::fmt;

use crate::text::joined;

/// The letter after a target's number. The order goes from the most portable code to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Suffix {
    Plain,
    /// `f`: this GPU and later ones of its family.
    Family,
    /// `a`: this GPU alone.
    Specific,
}

/// An architecture as nvcc numbers it: 90 with `Specific` is the `90a` of `sm_90a`. A GPU is a plain target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    pub number: u16,
    pub suffix: Suffix,
}

impl Target {
    pub const fn plain(number: u16) -> Self {
        Self { number, suffix: Suffix::Plain }
    }

    /// Reads what follows `sm_` or `compute_`, exactly as nvcc spells it.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (digits, suffix) = match text.split_last()? {
            (b'a', digits) => (digits, Suffix::Specific),
            (b'f', digits) => (digits, Suffix::Family),
            _ => (text, Suffix::Plain),
        };
        if !(2..=4).contains(&digits.len()) || digits[0] == b'0' || !digits.iter().all(u8::is_ascii_digit) {
            return None;
        }
        Some(Self { number: str::from_utf8(digits).ok()?.parse().ok()?, suffix })
    }

    pub fn is_plain(self) -> bool {
        self.suffix == Suffix::Plain
    }

    pub fn with(self, suffix: Suffix) -> Self {
        Self { suffix, ..self }
    }

    pub fn gpu(self) -> Self {
        self.with(Suffix::Plain)
    }

    /// Returns true if code from this virtual architecture keeps the threads of a warp in lockstep, on any GPU.
    pub fn keeps_lockstep(self) -> bool {
        self.major() < 7
    }

    pub fn major(self) -> u16 {
        self.number / 10
    }

    /// Returns the spelling that the settings use: `9.0a`.
    pub fn dotted(self) -> String {
        format!("{}.{}{}", self.major(), self.number % 10, self.letter())
    }

    fn letter(self) -> &'static str {
        match self.suffix {
            Suffix::Plain => "",
            Suffix::Family => "f",
            Suffix::Specific => "a",
        }
    }
}

/// Sorts targets, the lowest first, and removes duplicates.
pub fn ascending(targets: impl IntoIterator<Item = Target>) -> Vec<Target> {
    let mut targets = Vec::from_iter(targets);
    targets.sort_unstable();
    targets.dedup();
    targets
}

/// Returns a list as the settings spell it: `8.0,9.0a`, or `none`.
pub fn dotted(targets: &[Target]) -> String {
    if targets.is_empty() { "none".into() } else { joined(targets.iter().map(|target| target.dotted()), ",") }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.number, self.letter())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(text: &str) -> Target {
        Target::parse(text.as_bytes()).unwrap()
    }

    #[test]
    fn what_runs_where() {
        for (code, gpu, sass, ptx) in [
            ("80", "86", true, true),
            ("86", "80", false, false),
            ("80", "90", false, true),
            ("80", "87", false, true),
            ("87", "89", false, true),
            ("90a", "90", true, true),
            ("100a", "103", false, false),
            ("100f", "103", true, true),
            ("100f", "101", false, false),
            ("100f", "120", false, false),
            ("103f", "100", false, false),
        ] {
            let (code, gpu) = (target(code), target(gpu));
            assert_eq!((code.sass_runs_on(gpu), code.ptx_runs_on(gpu)), (sass, ptx), "{code} on {gpu}");
        }
    }

    #[test]
    fn a_family_target_means_its_family() {
        assert_eq!(target("100f").gpus().map(|gpu| gpu.number).collect::<Vec<_>>(), [100, 103, 107]);
        assert_eq!(target("100").gpus().count(), 1);
    }

    #[test]
    fn only_nvccs_own_spelling_parses() {
        for text in ["", "a", "8", "080", "80A", "80 ", "8.0", "none", "99999", "90af"] {
            assert_eq!(Target::parse(text.as_bytes()), None, "{text}");
        }
    }
}
