use std::ffi::OsString;
use std::fmt;
use std::iter::repeat;
use std::path::Path;
use std::str::FromStr;

use super::{Choice, Rule};
use crate::arch::{Driver, Target, Version, ascending};
use crate::text::shown;
use crate::toolkit::{ANY, AUTO};

/// Every setting, after the layers have had their say. Each field but `rules` has a row in [`super::Key::ALL`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub general: Choice,
    pub rules: Vec<Rule>,
    pub nvcc: Option<OsString>,
    pub cuda_version: Option<VersionPin>,
    pub min_driver: Option<Driver>,
    pub cudart: Option<&'static str>,
    pub host_compiler: Option<OsString>,
    pub launcher: Vec<OsString>,
    pub journal: Option<OsString>,
    pub intercept: Option<Switch>,
    pub repair: Option<Switch>,
    pub show_gpus: Option<Switch>,
    pub threads: Option<Threads>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    On,
    Off,
}

impl fmt::Display for Switch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if *self == Self::On { "on" } else { "off" })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threads {
    /// As many as there are idle cores.
    Auto,
    Count(u16),
}

impl FromStr for Threads {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let auto = text.eq_ignore_ascii_case("auto").then_some(Self::Auto);
        let threads = auto.or(text.parse().ok().map(Self::Count));
        threads.ok_or_else(|| {
            format!("'{}' is not a number of threads; write one such as 4, or auto", text.escape_debug())
        })
    }
}

impl fmt::Display for Threads {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => formatter.write_str("auto"),
            Self::Count(count) => count.fmt(formatter),
        }
    }
}

impl Settings {
    /// The index of the first rule that matches `path`.
    pub fn rule_for(&self, path: &Path) -> Option<usize> {
        self.rules.iter().position(|rule| rule.matches(path))
    }

    /// The general choice, and each rule's on top of it.
    pub fn choices(&self) -> impl Iterator<Item = Choice> {
        [self.general.clone()].into_iter().chain(self.rules.iter().map(|rule| rule.choice.over(&self.general)))
    }

    /// Whether the build keeps the compiler that it chose, and is reached by interception alone.
    pub fn takes_any_nvcc(&self) -> bool {
        self.nvcc.as_ref().is_some_and(|name| name == ANY)
    }

    pub fn chooses_nvcc_itself(&self) -> bool {
        self.nvcc.as_ref().is_some_and(|name| name == AUTO)
    }

    /// Returns every target of the lists and the rules.
    pub fn targets(&self) -> Vec<Target> {
        let policies = self.choices().filter_map(|choice| choice.policy());
        ascending(policies.flat_map(|policy| policy.images().to_vec()).map(|image| image.target))
    }

    pub fn intercepts(&self) -> bool {
        self.intercept == Some(Switch::On) || self.takes_any_nvcc()
    }

    pub fn repairs(&self) -> bool {
        self.repair == Some(Switch::On)
    }

    /// The GPUs that a build finds when it looks for some, the lowest first. None if it is to see the real machine.
    pub fn shown_gpus(&self) -> Vec<Target> {
        let list = self.general.capabilities.iter().filter(|list| self.show_gpus == Some(Switch::On) && !list.native);
        ascending(list.flat_map(|list| &list.sass).map(|target| target.gpu()))
    }

    pub fn launches(&self, cache: &str) -> bool {
        self.launcher.first().is_some_and(|name| Path::new(name).ends_with(cache))
    }

    pub fn names_targets(&self) -> bool {
        self.choices().any(|choice| choice.has_lists())
    }

    /// One warning for each pattern that is probably a slip.
    pub fn doubtful_patterns(&self) -> impl Iterator<Item = String> {
        let patterns = self.rules.iter().zip(1..).flat_map(|(rule, number)| rule.files.iter().zip(repeat(number)));
        patterns.filter_map(|(glob, number)| {
            let (pattern, meant) = (glob.as_str(), glob.likely_meant()?);
            Some(shown(
                format!("rule {number}: '{pattern}' may not match the files that you mean. Write {meant}.").as_bytes(),
            ))
        })
    }

    /// Puts the visible GPUs in the place of `native`, asking only if a list says it.
    pub fn resolve_native<E>(&mut self, visible_gpus: impl FnOnce() -> Result<Vec<Target>, E>) -> Result<(), E> {
        let choices = [&mut self.general].into_iter().chain(self.rules.iter_mut().map(|rule| &mut rule.choice));
        let lists: Vec<_> =
            choices.filter_map(|choice| choice.capabilities.as_mut()).filter(|list| list.native).collect();
        if !lists.is_empty() {
            let gpus = visible_gpus()?;
            lists.into_iter().for_each(|list| list.add(&gpus));
        }
        Ok(())
    }
}

/// `cuda-version`: a major release, or one minor release of it.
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
