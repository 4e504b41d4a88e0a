//! Where settings come from: an option beats a variable, which beats the named file, which beats those that are found.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::file::Section;
use super::key::VARIABLE_PREFIX;
use super::value::nearest;
use super::{Choice, GivenSetting, Key, Rule, SettingError, SettingOrigin, Settings, file, found};
use crate::os::{Environment, variables};
use crate::text::shown;

/// The settings on a command line of the tool.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub config: Option<PathBuf>,
    pub given: Vec<GivenSetting>,
    /// The `NAME-VERSION` whose `[[easyconfig]]` applies.
    pub easyconfig: Option<String>,
}

/// The settings from the file, the variables and the options. Later ones override earlier ones.
#[derive(Debug, Default)]
pub struct Layers {
    given: Vec<GivenSetting>,
    rules: Vec<Rule>,
    /// The files that nobody named, the one that wins first.
    pub found_files: Vec<PathBuf>,
}

impl Layers {
    /// Collects the settings of the policy file, the variables and the options, in that order. A later one wins.
    pub fn gather(options: &Options, environment: &Environment) -> Result<Self, SettingError> {
        let (Section { mut given, mut rules, .. }, easyconfigs) =
            match (&options.config, environment.get(variables::CONFIG)) {
                (Some(path), _) => file::read(path, "--config")?,
                (None, Some(path)) => file::read(Path::new(path), variables::CONFIG)?,
                (None, None) => Default::default(),
            };
        for (name, value) in environment.starting_with(VARIABLE_PREFIX) {
            if let Some(key) = key_of_variable(name)?
                && !value.trim_ascii().is_empty()
            {
                given.push(GivenSetting {
                    key,
                    value: OsStr::from_bytes(value).into(),
                    source: SettingOrigin::Variable,
                });
            }
        }
        given.extend_from_slice(&options.given);
        // The first `[[easyconfig]]` that matches wins over options and variables, as a rule does.
        if let Some(wanted) = &options.easyconfig
            && let Some(section) = easyconfigs.into_iter().find(|section| section.is_for(wanted))
        {
            given.extend(section.given);
            rules.splice(..0, section.rules);
        }
        Ok(Self { given, rules, found_files: Vec::new() })
    }

    /// Like [`Self::gather`], with the project's file and the user's below the rest. The EasyBuild hooks get neither, as
    /// they work in other people's sources.
    pub fn gather_and_find(options: &Options, environment: &Environment) -> Result<Self, SettingError> {
        let mut layers = Self::gather(options, environment)?;
        if options.easyconfig.is_none() {
            for file in found::projects_file()?.into_iter().chain(found::users_file(environment)?) {
                layers.given.splice(..0, file.section.given);
                layers.rules.extend(file.section.rules);
                layers.found_files.push(file.path);
            }
        }
        Ok(layers)
    }

    /// Returns true if the environment sets either list of targets, or names a policy file.
    pub fn could_name_targets(environment: &Environment) -> bool {
        environment.starting_with(VARIABLE_PREFIX).any(|(name, _)| {
            let key = key_of_variable(name).ok().flatten();
            name == variables::CONFIG.as_bytes() || key == Some(Key::CAPABILITIES) || key == Some(Key::PTX)
        })
    }

    /// Returns true if either list of targets is given outside the rules.
    pub fn names_targets(&self) -> bool {
        self.winner(Key::CAPABILITIES).or(self.winner(Key::PTX)).is_some()
    }

    /// Returns the value of a setting that overrides all others.
    pub fn winner(&self, key: Key) -> Option<&GivenSetting> {
        self.given.iter().rfind(|given| given.key == key)
    }

    pub fn settings(&self) -> Result<Settings, SettingError> {
        self.over(Settings::default())
    }

    /// Returns `settings` overridden by these layers. Their rules go in front of those of `settings`, and so match first.
    pub fn over(&self, mut settings: Settings) -> Result<Settings, SettingError> {
        settings.rules.splice(..0, self.rules.iter().cloned());
        for given in &self.given {
            given.apply(&mut settings)?;
        }
        Ok(settings)
    }
}

impl Choice {
    /// Reads the two lists of targets that the shim takes on its own command line.
    pub fn from_options(capabilities: Option<&[u8]>, ptx: Option<&[u8]>) -> Result<Self, SettingError> {
        let mut settings = Settings::default();
        for (key, value) in [(Key::CAPABILITIES, capabilities), (Key::PTX, ptx)] {
            if let Some(value) = value {
                GivenSetting { key, value: OsStr::from_bytes(value).into(), source: SettingOrigin::Option }
                    .apply(&mut settings)?;
            }
        }
        Ok(settings.general)
    }
}

/// Returns the setting that a variable names, or `None` for one of this program's variables that holds no setting.
fn key_of_variable(name: &[u8]) -> Result<Option<Key>, SettingError> {
    let tail = &name[VARIABLE_PREFIX.len()..];
    let key = Key::ALL.iter().copied().find(|key| key.variable_tail().eq(tail.iter().copied()));
    if key.is_some() || variables::ALL.iter().any(|known| known.as_bytes() == name) {
        return Ok(key);
    }
    let (name, known): (_, Vec<_>) = (shown(name), Key::ALL.iter().map(|key| key.variable()).collect());
    let meant = nearest(&name, known.iter().map(String::as_str).chain([variables::CONFIG, variables::LOG]));
    Err(SettingError { problem: format!("no such setting; did you mean {meant}? If not, unset it"), origin: name })
}
