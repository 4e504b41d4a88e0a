//! One setting as someone wrote it, and where.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use super::{Key, Settings};
use crate::text::shown_path;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SettingOrigin {
    Option,
    Variable,
    File { path: PathBuf, line: usize },
}

#[derive(Clone, Debug)]
pub struct GivenSetting {
    pub key: Key,
    pub value: OsString,
    pub source: SettingOrigin,
}

#[derive(Debug, thiserror::Error)]
#[error("{origin}: {problem}")]
pub struct SettingError {
    pub(super) origin: String,
    pub(super) problem: String,
}

impl GivenSetting {
    pub fn origin(&self) -> impl fmt::Display {
        fmt::from_fn(|formatter| match &self.source {
            SettingOrigin::Option => write!(formatter, "--{}", self.key.name),
            SettingOrigin::Variable => formatter.write_str(&self.key.variable()),
            SettingOrigin::File { path, line } => write!(formatter, "{}, line {line}", shown_path(path)),
        })
    }

    /// Stores the value in `settings`. A relative path in a policy file is taken from that file's directory.
    pub fn apply(&self, settings: &mut Settings) -> Result<(), SettingError> {
        let base = match &self.source {
            SettingOrigin::File { path, .. } => path.parent(),
            SettingOrigin::Option | SettingOrigin::Variable => None,
        };
        self.key.set(settings, &self.value, base.unwrap_or(Path::new(""))).map_err(|problem| self.error(problem))
    }

    pub(super) fn error(&self, problem: String) -> SettingError {
        let origin = match self.source {
            SettingOrigin::File { .. } => format!("{}: {}", self.origin(), self.key.name),
            SettingOrigin::Option | SettingOrigin::Variable => self.origin().to_string(),
        };
        SettingError { origin, problem }
    }
}
