use std::fmt;
use std::str::FromStr;

/// The major and minor version of a toolkit, of a PTX ISA, or of PyTorch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u16, pub u16);

impl Version {
    /// Later than any release.
    pub const NEWEST: Self = Self(u16::MAX, 0);

    pub fn parse(text: &str) -> Option<Self> {
        let (major, minor) = text.split_once('.')?;
        Some(Self(major.parse().ok()?, minor.parse().ok()?))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.0, self.1)
    }
}

/// The value of `cuda-version`: a major release, or one minor release of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VersionPin {
    major: u16,
    minor: Option<u16>,
}

impl VersionPin {
    pub fn admits(self, Version(major, minor): Version) -> bool {
        self.major == major && self.minor.is_none_or(|pinned| pinned == minor)
    }
}

impl FromStr for VersionPin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A third part, as in a module's 12.9.1, names an update that nvcc does not report.
        let parts: Result<Vec<u16>, _> = text.split('.').map(str::parse).collect();
        match parts.as_deref() {
            Ok(&[major @ 1..100, ref rest @ ..]) if rest.len() <= 2 => Ok(Self { major, minor: rest.first().copied() }),
            _ => Err(format!("'{}' is not a CUDA version; write one such as 12 or 12.9", text.escape_debug())),
        }
    }
}

impl fmt::Display for VersionPin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.major)?;
        self.minor.map_or(Ok(()), |minor| write!(formatter, ".{minor}"))
    }
}
