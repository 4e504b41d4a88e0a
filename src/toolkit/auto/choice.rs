//! Which toolkits fit. No I/O.

use std::fmt;

use super::error::AutoError;
use super::order::Versions;
use crate::arch::{Driver, Release, Target, Version, VersionPin};

/// conda-forge has no nvcc before this.
const OLDEST_FETCHABLE: Version = Version(12, 0);

/// One thing that a toolkit must do.
#[derive(Clone, Copy, Debug)]
pub enum Demand {
    Builds(Target),
    Version(VersionPin),
    MinDriver(Driver),
    /// This machine's driver.
    Driver(Driver),
    /// The CUDA that the active PyTorch was built with.
    PyTorch(Version),
}

pub struct Demands(pub Vec<Demand>);

impl Demand {
    /// Returns true if the toolkit `release` meets this demand.
    fn is_met_by(self, release: &Release) -> bool {
        match self {
            Self::Builds(target) => release.builds(target),
            Self::Version(pin) => pin.admits(release.version),
            Self::MinDriver(driver) | Self::Driver(driver) => driver.meets(Driver::for_sass(release.version.0)),
            Self::PyTorch(cuda) => cuda.0 == release.version.0,
        }
    }
}

impl fmt::Display for Demand {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builds(target) => write!(formatter, "the policy has {}", target.dotted()),
            Self::Version(pin) => write!(formatter, "cuda-version is {pin}"),
            Self::MinDriver(driver) => write!(formatter, "min-driver is {driver}"),
            Self::Driver(driver) => write!(formatter, "this machine's driver is {driver}"),
            Self::PyTorch(cuda) => write!(formatter, "PyTorch is for CUDA {cuda}"),
        }
    }
}

impl Demands {
    pub fn are_met_by(&self, release: &Release) -> bool {
        self.0.iter().all(|demand| demand.is_met_by(release))
    }

    /// Returns PyTorch's own version. It warns of any other, and its libraries' headers may not suit another compiler.
    pub fn preferred_version(&self) -> Option<Version> {
        self.0.iter().find_map(|demand| if let Demand::PyTorch(cuda) = demand { Some(*cuda) } else { None })
    }

    /// Returns the versions that can be fetched and would fit, by major version. The oldest comes first: it builds the
    /// most projects, and its output runs on the most drivers.
    pub fn fetchable_versions(&self) -> Result<Vec<Versions>, AutoError> {
        let versions = versions_that_meet(&self.0);
        if versions.is_empty() {
            return Err(AutoError::NoneFits(self.conflict()));
        }
        let majors = versions.chunk_by(|one, other| one.0 == other.0).rev();
        Ok(majors.map(|major| Versions { newest: major[0], oldest: major[major.len() - 1] }).collect())
    }

    /// Says why no toolkit meets all the demands.
    ///
    /// Each demand admits a range of versions. If all have none in common, then one admits none, or two do not overlap.
    fn conflict(&self) -> String {
        if let Some(impossible) = self.0.iter().find(|&&demand| versions_that_meet(&[demand]).is_empty()) {
            return format!("{impossible}, and those from CUDA {OLDEST_FETCHABLE} on do not meet that");
        }
        for (index, &one) in self.0.iter().enumerate() {
            if let Some(&other) = self.0[index..].iter().find(|&&other| versions_that_meet(&[one, other]).is_empty()) {
                return format!("{one}, which needs {}, but {other}, which needs {}", range_of(one), range_of(other));
            }
        }
        crate::text::joined(&self.0, ", and ")
    }
}

/// Returns the CUDA versions that can be fetched and meet all the demands, newest first.
fn versions_that_meet(demands: &[Demand]) -> Vec<Version> {
    let fetchable = Version::known_toolkits().rev().filter(|&version| version >= OLDEST_FETCHABLE);
    fetchable
        .filter(|&version| demands.iter().all(|demand| demand.is_met_by(&Release::new(version, Vec::new()))))
        .collect()
}

fn range_of(demand: Demand) -> String {
    match versions_that_meet(&[demand])[..] {
        [newest, .., oldest] => format!("CUDA {oldest} to {newest}"),
        [only] => format!("CUDA {only}"),
        [] => "another CUDA".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn builds(number: u16) -> Demand {
        Demand::Builds(Target::plain(number))
    }

    #[test]
    fn the_oldest_major_version_that_meets_every_demand_comes_first() {
        let driver = |text: &str| Demand::Driver(text.parse().unwrap());
        for (demands, newest, oldest) in [
            (vec![builds(110)], Version(13, 5), Version(13, 0)),
            (vec![builds(90)], Version(12, 9), Version(12, 0)),
            (vec![builds(70), builds(90)], Version(12, 9), Version(12, 0)),
            (vec![builds(70), builds(120)], Version(12, 9), Version(12, 8)),
            (vec![builds(90), driver("550.54.14")], Version(12, 9), Version(12, 0)),
            (vec![builds(90), Demand::PyTorch(Version(13, 0))], Version(13, 5), Version(13, 0)),
            (vec![Demand::Version("12.0".parse().unwrap())], Version(12, 0), Version(12, 0)),
        ] {
            let versions = Demands(demands).fetchable_versions().unwrap();
            assert_eq!((versions[0].newest, versions[0].oldest), (newest, oldest));
        }
    }

    #[test]
    fn a_conflict_names_its_two_demands() {
        let old_driver = Demand::MinDriver("550".parse().unwrap());
        for (demands, expected) in [
            (
                vec![builds(70), builds(90), Demand::PyTorch(Version(13, 0))],
                "the policy has 7.0, which needs CUDA 12.0 to 12.9, but PyTorch is for CUDA 13.0, which needs CUDA 13.0 to",
            ),
            (vec![builds(110), old_driver], "but min-driver is 550"),
            (vec![builds(90), builds(35)], "the policy has 3.5, and those from CUDA 12.0 on do not meet that"),
        ] {
            let message = Demands(demands).fetchable_versions().err().unwrap().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
