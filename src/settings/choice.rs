use std::fmt;

use serde::{Deserialize, Serialize};

use crate::arch::list::{Capabilities, PtxList};
use crate::arch::{Image, Images, Release, Target, ascending, dotted};

/// The value of `on-conflict`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Replace,
    Inherit,
    Narrow,
    Merge,
    Keep,
    Try,
    Error,
    Force,
}

impl Mode {
    pub const ALL: [Self; 8] =
        [Self::Replace, Self::Inherit, Self::Narrow, Self::Merge, Self::Keep, Self::Try, Self::Error, Self::Force];

    /// Returns true if the build's request normally shapes the result. Under `try` it does so only as a last resort.
    pub fn defers_to_build(self) -> bool {
        matches!(self, Self::Narrow | Self::Merge | Self::Keep)
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The three settings that a rule can also hold. Each is `None` unless the user gave it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Choice {
    pub capabilities: Option<Capabilities>,
    pub ptx: Option<PtxList>,
    pub mode: Option<Mode>,
}

impl Choice {
    pub fn has_lists(&self) -> bool {
        self.capabilities.is_some() || self.ptx.is_some()
    }

    /// Returns this choice, with what it leaves out taken from `general`.
    pub fn over(&self, general: &Self) -> Self {
        Self {
            capabilities: self.capabilities.as_ref().or(general.capabilities.as_ref()).cloned(),
            ptx: self.ptx.as_ref().or(general.ptx.as_ref()).cloned(),
            mode: self.mode.or(general.mode),
        }
    }

    /// Fills in the defaults. Returns `None` if neither list of targets is set.
    pub fn policy(&self) -> Option<Policy> {
        if !self.has_lists() {
            return None;
        }
        let native = self.capabilities.as_ref().is_some_and(|list| list.native);
        let mut ptx = self.ptx.clone().unwrap_or(PtxList { targets: Vec::new(), highest: native });
        ptx.targets.extend(self.capabilities.iter().flat_map(|list| &list.ptx));
        let sass = self.capabilities.as_ref().map_or(Sass::TheBuilds, |list| Sass::Listed(list.sass.clone()));
        Some(Policy { sass, ptx, mode: self.mode.unwrap_or_default() })
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.policy() {
            Some(policy) => policy.fmt(formatter),
            None => formatter.write_str("the build's own targets"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sass {
    Listed(Vec<Target>),
    /// Only the PTX list is set, so the SASS is whatever the build asks for.
    TheBuilds,
}

/// What one file should get.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    pub sass: Sass,
    ptx: PtxList,
    pub mode: Mode,
}

impl Policy {
    pub fn with_mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    pub fn sass_targets(&self) -> &[Target] {
        match &self.sass {
            Sass::Listed(targets) => targets,
            Sass::TheBuilds => &[],
        }
    }

    /// Returns the PTX targets for a file with this SASS. They depend on it if the list has `highest`.
    pub fn ptx_beside(&self, sass: impl IntoIterator<Item = Target>) -> Vec<Target> {
        let highest = if self.ptx.highest { sass.into_iter().max().map(Target::gpu) } else { None };
        ascending(self.ptx.targets.iter().copied().chain(highest))
    }

    pub fn ptx_targets(&self) -> Vec<Target> {
        self.ptx_beside(self.sass_targets().iter().copied())
    }

    /// Takes out the targets that a toolkit cannot build, and returns them.
    pub fn fit_to(&mut self, release: &Release) -> Vec<Target> {
        let mut lacking: Vec<_> = self.ptx.targets.extract_if(.., |target| !release.builds(*target)).collect();
        if let Sass::Listed(sass) = &mut self.sass {
            lacking.extend(sass.extract_if(.., |target| !release.builds(*target)));
        }
        ascending(lacking)
    }

    pub fn images(&self) -> Images {
        let sass = self.sass_targets().iter().copied().map(Image::sass);
        let ptx = self.ptx_targets().into_iter().map(Image::ptx);
        sass.chain(ptx).collect()
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.sass {
            Sass::Listed(sass) => write!(formatter, "SASS {} and PTX {}", dotted(sass), dotted(&self.ptx_targets())),
            Sass::TheBuilds => write!(formatter, "the build's SASS and PTX {}", self.ptx),
        }
    }
}

#[cfg(test)]
impl Policy {
    /// Reads `SASS/PTX`, where an empty list is one that is not set.
    pub fn spelled(lists: &str, mode: Mode) -> Option<Self> {
        let (sass, ptx) = lists.split_once('/').unwrap();
        Choice { capabilities: sass.parse().ok(), ptx: ptx.parse().ok(), mode: Some(mode) }.policy()
    }
}
