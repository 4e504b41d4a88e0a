//! Where settings come from: an option beats a variable, which beats the file.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Choice, Rule, Settings, file};
use crate::os::{Environment, log, shown};
use crate::toolkit::VISITED_VARIABLE;

const PREFIX: &str = "NVCC_SHIM_";
const CONFIG_VARIABLE: &str = "NVCC_SHIM_CONFIG";
/// Set by `run`, so that an older shim which a build tree remembers can tell that the policy has moved on.
pub const RUN_TARGETS_VARIABLE: &str = "NVCC_SHIM_RUN_TARGETS";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Capabilities,
    Ptx,
    OnConflict,
    Nvcc,
    CudaVersion,
    MinDriver,
    Cudart,
    HostCompiler,
    Launcher,
    Journal,
}

impl Key {
    pub const ALL: [Self; 10] = [
        Self::Capabilities,
        Self::Ptx,
        Self::OnConflict,
        Self::Nvcc,
        Self::CudaVersion,
        Self::MinDriver,
        Self::Cudart,
        Self::HostCompiler,
        Self::Launcher,
        Self::Journal,
    ];

    /// The TOML key, and the option after its dashes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Capabilities => "cuda-compute-capabilities",
            Self::Ptx => "cuda-ptx-architectures",
            Self::OnConflict => "on-conflict",
            Self::Nvcc => "nvcc",
            Self::CudaVersion => "cuda-version",
            Self::MinDriver => "min-driver",
            Self::Cudart => "cudart",
            Self::HostCompiler => "host-compiler",
            Self::Launcher => "launcher",
            Self::Journal => "journal",
        }
    }

    pub fn variable(self) -> String {
        PREFIX.chars().chain(self.variable_tail().map(char::from)).collect()
    }

    fn variable_tail(self) -> impl Iterator<Item = u8> {
        self.name().bytes().map(|byte| if byte == b'-' { b'_' } else { byte.to_ascii_uppercase() })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Option,
    Variable,
    File { path: PathBuf, line: usize },
}

/// One setting as someone wrote it.
#[derive(Clone, Debug)]
pub struct Given {
    pub key: Key,
    pub value: OsString,
    pub source: Source,
}

impl Given {
    pub fn origin(&self) -> impl fmt::Display {
        fmt::from_fn(|formatter| match &self.source {
            Source::Option => write!(formatter, "--{}", self.key.name()),
            Source::Variable => formatter.write_str(&self.key.variable()),
            Source::File { path, line } => write!(formatter, "{}, line {line}", path.display()),
        })
    }

    pub(super) fn error(&self, problem: String) -> SettingError {
        let key =
            if matches!(self.source, Source::File { .. }) { format!(": {}", self.key.name()) } else { String::new() };
        SettingError { origin: format!("{}{key}", self.origin()), problem }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{origin}: {problem}")]
pub struct SettingError {
    pub(super) origin: String,
    pub(super) problem: String,
}

/// Everything that was said, weakest first.
#[derive(Debug, Default)]
pub struct Layers {
    given: Vec<Given>,
    rules: Vec<Rule>,
}

impl Layers {
    pub fn gather(options: Vec<Given>, config: Option<&Path>, environment: &Environment) -> Result<Self, SettingError> {
        let from_variable = environment.get(CONFIG_VARIABLE).map(|path| (Path::new(path), CONFIG_VARIABLE));
        let (mut given, rules) = match config.map(|path| (path, "--config")).or(from_variable) {
            Some((path, origin)) => file::read(path, origin)?,
            None => Default::default(),
        };
        for (name, value) in environment.starting_with(PREFIX) {
            if let Some(key) = key_of_variable(name)?.filter(|_| !value.trim_ascii().is_empty()) {
                given.push(Given { key, value: OsStr::from_bytes(value).into(), source: Source::Variable });
            }
        }
        given.extend(options);
        Ok(Self { given, rules })
    }

    /// Whether the environment has a variable for either list, or names a file.
    pub fn could_name_targets(environment: &Environment) -> bool {
        let names_list = |name: &[u8]| matches!(key_of_variable(name), Ok(Some(Key::Capabilities | Key::Ptx)));
        environment.starting_with(PREFIX).any(|(name, _)| name == CONFIG_VARIABLE.as_bytes() || names_list(name))
    }

    pub fn is_empty(&self) -> bool {
        self.given.is_empty() && self.rules.is_empty()
    }

    pub fn winner(&self, key: Key) -> Option<&Given> {
        self.given.iter().rfind(|given| given.key == key)
    }

    pub fn settings(&self) -> Result<Settings, SettingError> {
        let mut settings = Settings { rules: self.rules.clone(), ..Settings::default() };
        for given in &self.given {
            let base = match &given.source {
                Source::File { path, .. } => path.parent(),
                _ => None,
            };
            settings
                .set(given.key, &given.value, base.unwrap_or(Path::new("")))
                .map_err(|problem| given.error(problem))?;
        }
        Ok(settings)
    }
}

impl Choice {
    /// The two list options of the shim's own command line.
    pub fn from_options(capabilities: Option<&[u8]>, ptx: Option<&[u8]>) -> Result<Self, SettingError> {
        let mut choice = Self::default();
        for (key, value) in [(Key::Capabilities, capabilities), (Key::Ptx, ptx)] {
            let Some(value) = value else { continue };
            choice
                .set(key, &String::from_utf8_lossy(value))
                .map_err(|problem| SettingError { origin: format!("--{}", key.name()), problem })?;
        }
        Ok(choice)
    }
}

/// The setting that a variable names; none for the variables that are ours but hold no setting.
fn key_of_variable(name: &[u8]) -> Result<Option<Key>, SettingError> {
    let key = Key::ALL.into_iter().find(|key| key.variable_tail().eq(name[PREFIX.len()..].iter().copied()));
    if key.is_some()
        || [CONFIG_VARIABLE, log::VARIABLE, RUN_TARGETS_VARIABLE, VISITED_VARIABLE]
            .iter()
            .any(|known| known.as_bytes() == name)
    {
        return Ok(key);
    }
    let (name, known) = (shown(name), Key::ALL.map(Key::variable));
    let meant = nearest(&name, known.iter().map(String::as_str).chain([CONFIG_VARIABLE, log::VARIABLE]));
    Err(SettingError { problem: format!("no such setting; did you mean {meant}? If not, unset it"), origin: name })
}

pub(super) fn nearest<'a>(wrong: &str, known: impl Iterator<Item = &'a str>) -> &'a str {
    let wrong: String = wrong.chars().take(100).collect();
    let likeness = |name: &str| strsim::sorensen_dice(&wrong.to_lowercase(), &name.to_lowercase());
    known.max_by(|one, other| likeness(one).total_cmp(&likeness(other))).unwrap_or_default()
}
