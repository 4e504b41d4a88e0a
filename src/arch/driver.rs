use std::fmt;
use std::str::FromStr;

/// A Linux driver version. One given by its branch alone (`580`) stands for the whole branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Driver {
    branch: u16,
    build: Option<u16>,
    patch: Option<u16>,
}

impl Driver {
    /// The first driver that unpacks zstd images.
    pub const FOR_ZSTD: Self = Self::new(550, 54, 14);
    /// The drivers that came with the toolkits which added these formats, CUDA 13.1 and 13.4.
    pub const FOR_TILE_IR: Self = Self::new(590, 44, 1);
    pub const FOR_CONCATENATED: Self = Self::branch(615);

    pub(super) const fn new(branch: u16, build: u16, patch: u16) -> Self {
        Self { branch, build: Some(build), patch: if patch == 0 { None } else { Some(patch) } }
    }

    pub(super) const fn branch(branch: u16) -> Self {
        Self { branch, build: None, patch: None }
    }

    /// Returns the branch after this driver's.
    pub(super) fn next_branch(self) -> Self {
        Self::branch(self.branch + 1)
    }

    pub(super) fn whole_branch(self) -> Self {
        Self::branch(self.branch)
    }

    /// Returns `floor` if this driver is older than that.
    pub fn misses(self, floor: Option<Self>) -> Option<Self> {
        floor.filter(|&floor| !self.meets(floor))
    }

    /// Returns true if this driver is at least as new as `floor`. A bare branch counts as its newest release.
    pub fn meets(self, floor: Self) -> bool {
        let Self { branch, build, patch } = self.as_desktop();
        Self { branch, build: build.or(Some(u16::MAX)), patch: patch.or(Some(u16::MAX)) } >= floor
    }

    /// Returns the desktop driver that supports the same CUDA. Jetsons kept the branch 540 from CUDA 12.2 to 12.6.
    fn as_desktop(self) -> Self {
        match (self.branch, self.build) {
            (540, Some(..4)) => Self::branch(535),
            (540, _) => Self::branch(560),
            _ => self,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("'{0}' is not a driver version; write it as nvidia-smi shows it, such as 550 or 550.54.14")]
pub struct BadDriver(String);

impl FromStr for Driver {
    type Err = BadDriver;

    fn from_str(text: &str) -> Result<Self, BadDriver> {
        let parts: Result<Vec<u16>, _> =
            text.trim().trim_start_matches(['r', 'R']).split('.').map(str::parse).collect();
        match parts.as_deref() {
            // Anything lower is a CUDA version, which nvidia-smi prints next to the driver's.
            Ok(&[branch, ref rest @ ..]) if branch >= 100 && rest.len() <= 2 => {
                Ok(Self { branch, build: rest.first().copied(), patch: rest.get(1).copied() })
            }
            _ => Err(BadDriver(text.into())),
        }
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.branch)?;
        self.build.iter().chain(&self.patch).try_for_each(|part| write!(formatter, ".{part:02}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arch::Version;

    #[test]
    fn floors_compare_with_drivers_as_people_write_them() {
        let meets = |text: &str, floor| text.parse::<Driver>().unwrap().meets(floor);
        assert!(meets("580", Driver::for_sass(13)) && meets("580.178.04", Driver::for_ptx(Version(9, 0))));
        assert!(!meets("580.20", Driver::for_sass(13)) && !meets("615.99", Driver::for_ptx(Version(9, 5))));
        assert_eq!(Driver::for_ptx(Version(8, 8)).to_string(), "575.51.03");
        assert_eq!(Driver::for_ptx(Version(9, 5)).to_string(), "620");
        let [for_12_2, for_12_6, for_12_8] = [2, 5, 7].map(|minor| Driver::for_ptx(Version(8, minor)));
        assert!(meets("540.4.0", for_12_6) && !meets("540.4.0", for_12_8));
        assert!(meets("540.3.0", for_12_2) && !meets("540.3.0", for_12_6));
        assert!("12.4".parse::<Driver>().is_err());
    }
}
