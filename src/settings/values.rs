use std::ffi::OsString;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use super::{Choice, Rule};
use crate::arch::{Driver, LibraryList, Target, VersionPin, ascending};
use crate::text::shown;
use crate::toolkit::auto::Requirements;
use crate::toolkit::{ANY, AUTO};

/// All the settings that are in force. Each field but `rules` has a row in [`super::Key::ALL`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub general: Choice,
    pub rules: Vec<Rule>,
    pub nvcc: Option<OsString>,
    pub libraries: Option<LibraryList>,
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
    /// A compile gets as many threads as there are idle cores, and waits for memory.
    Auto,
    Count(u16),
}

impl FromStr for Threads {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("auto") {
            return Ok(Self::Auto);
        }
        match text.parse() {
            Ok(count) => Ok(Self::Count(count)),
            Err(_) => {
                Err(format!("'{}' is not a number of threads; write one such as 4, or auto", text.escape_debug()))
            }
        }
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
    /// Returns the index of the first rule that matches `path`.
    pub fn rule_for(&self, path: &Path) -> Option<usize> {
        self.rules.iter().position(|rule| rule.matches(path))
    }

    /// Returns the general choice, and then each rule's choice as it applies to its files.
    pub fn choices(&self) -> impl Iterator<Item = Choice> {
        [self.general.clone()].into_iter().chain(self.rules.iter().map(|rule| rule.choice.over(&self.general)))
    }

    /// Returns true for `nvcc=any`: the build keeps its own compiler, and is reached only by interception.
    pub fn takes_any_nvcc(&self) -> bool {
        self.nvcc.as_ref().is_some_and(|name| name == ANY)
    }

    /// Returns true for `nvcc=auto`.
    pub fn chooses_nvcc_itself(&self) -> bool {
        self.nvcc.as_ref().is_some_and(|name| name == AUTO)
    }

    /// Returns what `nvcc=auto` must meet.
    pub fn requirements(&self) -> Requirements<'_> {
        Requirements {
            targets: self.targets(),
            cuda_version: self.cuda_version,
            libraries: self.libraries.clone().unwrap_or_default(),
            min_driver: self.min_driver,
            host_compiler: self.host_compiler.as_deref(),
        }
    }

    /// Returns every target of the lists and the rules.
    pub fn targets(&self) -> Vec<Target> {
        let policies = self.choices().filter_map(|choice| choice.policy());
        ascending(policies.flat_map(|policy| policy.images().to_vec()).map(|image| image.target))
    }

    /// Returns true if an nvcc that a build calls by its own path is sent to the shim. `nvcc = "any"` implies that.
    pub fn intercepts(&self) -> bool {
        self.intercept == Some(Switch::On) || self.takes_any_nvcc()
    }

    pub fn repairs(&self) -> bool {
        self.repair == Some(Switch::On)
    }

    /// Returns the GPUs to show to a build, the lowest first. The list is empty if the build is to see the real machine.
    pub fn shown_gpus(&self) -> Vec<Target> {
        match &self.general.capabilities {
            Some(list) if self.show_gpus == Some(Switch::On) && !list.native => {
                ascending(list.sass.iter().map(|target| target.gpu()))
            }
            _ => Vec::new(),
        }
    }

    pub fn launches(&self, cache: &str) -> bool {
        self.launcher.first().is_some_and(|name| Path::new(name).ends_with(cache))
    }

    pub fn names_targets(&self) -> bool {
        self.choices().any(|choice| choice.has_lists())
    }

    /// Returns a warning for each pattern that looks like a mistake.
    pub fn doubtful_patterns(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (number, rule) in (1..).zip(&self.rules) {
            for glob in &rule.files {
                let Some(meant) = glob.likely_meant() else { continue };
                let warning =
                    format!("rule {number}: '{}' may not match the files that you mean. Write {meant}.", glob.as_str());
                warnings.push(shown(warning.as_bytes()));
            }
        }
        warnings
    }

    /// Adds the visible GPUs to each list that says `native`. If none does, `visible_gpus` is not called.
    pub fn resolve_native<E>(&mut self, visible_gpus: impl FnOnce() -> Result<Vec<Target>, E>) -> Result<(), E> {
        let choices = [&mut self.general].into_iter().chain(self.rules.iter_mut().map(|rule| &mut rule.choice));
        let lists: Vec<_> =
            choices.filter_map(|choice| choice.capabilities.as_mut()).filter(|list| list.native).collect();
        if !lists.is_empty() {
            let gpus = visible_gpus()?;
            for list in lists {
                list.add(&gpus);
            }
        }
        Ok(())
    }
}
