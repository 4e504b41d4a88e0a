use std::fmt;
use std::str::FromStr;

use super::release::history;
use super::{Target, Version};

/// A Linux driver version. One given by its branch alone (`580`) stands for the whole branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Driver {
    branch: u16,
    build: Option<u16>,
    patch: Option<u16>,
}

const fn driver(branch: u16, build: u16, patch: u16) -> Driver {
    Driver { branch, build: Some(build), patch: if patch == 0 { None } else { Some(patch) } }
}

const fn branch(branch: u16) -> Driver {
    Driver { branch, build: None, patch: None }
}

/// The first driver that compiles each PTX ISA.
const JIT_FLOORS: &[(Version, Driver)] = &[
    (Version(7, 0), driver(450, 51, 5)),
    (Version(7, 1), driver(455, 23, 0)),
    (Version(7, 2), driver(460, 27, 3)),
    (Version(7, 3), driver(465, 19, 1)),
    (Version(7, 4), driver(470, 42, 1)),
    (Version(7, 5), driver(495, 29, 5)),
    (Version(7, 6), driver(510, 39, 1)),
    (Version(7, 7), driver(515, 43, 4)),
    (Version(7, 8), driver(520, 61, 5)),
    (Version(8, 0), driver(525, 60, 13)),
    (Version(8, 1), driver(530, 30, 2)),
    (Version(8, 2), driver(535, 54, 3)),
    (Version(8, 3), driver(545, 23, 6)),
    (Version(8, 4), driver(550, 54, 14)),
    (Version(8, 5), driver(555, 42, 2)),
    (Version(8, 6), branch(565)),
    (Version(8, 7), driver(570, 26, 0)),
    (Version(8, 8), driver(575, 51, 3)),
    (Version(9, 0), driver(580, 65, 6)),
    (Version(9, 1), driver(590, 44, 1)),
    (Version(9, 2), driver(595, 45, 4)),
    (Version(9, 3), branch(610)),
    (Version(9, 4), branch(615)),
];

impl Driver {
    /// A lower bound for what is newer than the tables: the branch after the last known one.
    const BEYOND_TABLES: Self = branch(616);
    /// The first driver that unpacks zstd images.
    pub const FOR_ZSTD: Self = driver(550, 54, 14);

    /// The first driver that loads SASS from any toolkit of this major version.
    pub fn for_sass(toolkit_major: u16) -> Self {
        match toolkit_major {
            ..=11 => driver(450, 80, 2),
            12 => driver(525, 60, 13),
            13 => driver(580, 65, 6),
            _ => Self::BEYOND_TABLES,
        }
    }

    pub fn for_ptx(isa: Version) -> Self {
        JIT_FLOORS.iter().find(|(known, _)| isa <= *known).map_or(Self::BEYOND_TABLES, |&(_, floor)| floor)
    }

    /// The first branch that knows a GPU: the one that came with its first toolkit.
    pub fn for_gpu(gpu: Target) -> Option<Self> {
        let (first_toolkit, _) = history(gpu.number).filter(|(first, _)| first.0 >= 11)?;
        Some(branch(Self::for_ptx(first_toolkit.ptx_isa()).branch))
    }

    /// The floor, if there is one and this driver is below it.
    pub fn misses(self, floor: Option<Self>) -> Option<Self> {
        floor.filter(|&floor| !self.meets(floor))
    }

    pub fn meets(self, floor: Self) -> bool {
        let filled = |part: Option<u16>| part.or(Some(u16::MAX));
        Self { build: filled(self.build), patch: filled(self.patch), ..self } >= floor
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

    #[test]
    fn floors_compare_with_drivers_as_people_write_them() {
        let meets = |text: &str, floor| text.parse::<Driver>().unwrap().meets(floor);
        assert!(meets("580", Driver::for_sass(13)) && meets("580.178.04", Driver::for_ptx(Version(9, 0))));
        assert!(!meets("580.20", Driver::for_sass(13)) && !meets("615.99", Driver::for_ptx(Version(9, 5))));
        assert_eq!(Driver::for_ptx(Version(8, 8)).to_string(), "575.51.03");
        assert!("12.4".parse::<Driver>().is_err());
    }
}
