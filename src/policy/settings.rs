use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::layers::nearest;
use super::{Choice, Key, Mode, Rule};
use crate::arch::{Driver, Target, Version};
use crate::os::{for_shell, joined, shown};

/// `cuda-version`: a major release, or one minor release of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VersionPin {
    major: u16,
    minor: Option<u16>,
}

impl VersionPin {
    pub fn admits(self, Version(major, minor): Version) -> bool {
        self.major == major && self.minor.is_none_or(|pinned| pinned == minor)
    }
}

impl fmt::Display for VersionPin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&joined([self.major].into_iter().chain(self.minor), "."))
    }
}

/// Every setting, after the layers have had their say. The seal stores this, so its fields are a format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub general: Choice,
    pub rules: Vec<Rule>,
    pub nvcc: Option<OsString>,
    pub cuda_version: Option<VersionPin>,
    pub min_driver: Option<Driver>,
    pub cudart: Option<String>,
    pub host_compiler: Option<OsString>,
    pub launcher: Vec<OsString>,
    pub journal: Option<OsString>,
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

    /// One setting as it could be written, if it is set.
    pub fn text_of(&self, key: Key) -> Option<String> {
        let path = |path: &Option<OsString>| path.as_ref().map(|path| shown(path.as_bytes()));
        match key {
            Key::Capabilities => self.general.capabilities.as_ref().map(stringify),
            Key::Ptx => self.general.ptx.as_ref().map(stringify),
            Key::OnConflict => self.general.mode.map(stringify),
            Key::Nvcc => path(&self.nvcc),
            Key::CudaVersion => self.cuda_version.map(stringify),
            Key::MinDriver => self.min_driver.map(stringify),
            Key::Cudart => self.cudart.clone(),
            Key::HostCompiler => path(&self.host_compiler),
            Key::Launcher => (!self.launcher.is_empty())
                .then(|| joined(self.launcher.iter().map(|word| for_shell(word.as_bytes())), " ")),
            Key::Journal => path(&self.journal),
        }
    }

    /// Sets one setting from its text. A relative path starts at `base`.
    pub(super) fn set(&mut self, key: Key, value: &OsStr, base: &Path) -> Result<(), String> {
        let text = value.to_string_lossy();
        let text = text.trim();
        let program =
            |name: &OsStr| if name.as_bytes().contains(&b'/') { base.join(name).into() } else { name.to_owned() };
        if value.as_bytes().contains(&0) || (text.is_empty() && key != Key::Launcher) {
            return Err(format!("'{}' is not a value; write one, or leave the setting out", shown(value.as_bytes())));
        }
        match key {
            Key::Capabilities | Key::Ptx | Key::OnConflict => self.general.set(key, text)?,
            Key::Nvcc => self.nvcc = Some(program(value)),
            Key::CudaVersion => self.cuda_version = Some(version_pin(text)?),
            Key::MinDriver => self.min_driver = Some(text.parse().map_err(stringify)?),
            Key::Cudart => {
                self.cudart = Some(one_of(text, &["static", "shared", "none"].map(|name| (name, name)))?.into())
            }
            Key::HostCompiler => self.host_compiler = Some(program(value)),
            Key::Launcher => {
                let words = shlex::bytes::split(value.as_bytes().trim_ascii())
                    .ok_or_else(|| format!("'{text}' has an unclosed quote; close it"))?;
                self.launcher = words.into_iter().map(OsString::from_vec).collect();
                self.launcher.iter_mut().take(1).for_each(|name| *name = program(name));
            }
            Key::Journal => self.journal = Some(base.join(value).into()),
        }
        Ok(())
    }
}

impl Choice {
    pub(super) fn set(&mut self, key: Key, text: &str) -> Result<(), String> {
        match key {
            Key::Capabilities => self.capabilities = Some(text.parse().map_err(stringify)?),
            Key::Ptx => self.ptx = Some(text.parse().map_err(stringify)?),
            Key::OnConflict => self.mode = Some(one_of(text.trim(), &Mode::NAMES)?),
            _ => return Err("this setting cannot differ between files; move it above the first [[rule]]".into()),
        }
        Ok(())
    }
}

fn stringify(error: impl ToString) -> String {
    error.to_string()
}

fn one_of<T: Copy>(text: &str, known: &[(&str, T)]) -> Result<T, String> {
    let names = || known.iter().map(|&(name, _)| name);
    let found = known.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|&(_, value)| value);
    found.ok_or_else(|| {
        format!(
            "'{}' is not one of {}; did you mean {}?",
            text.escape_debug(),
            joined(names(), ", "),
            nearest(text, names())
        )
    })
}

fn version_pin(text: &str) -> Result<VersionPin, String> {
    // A third part, as in a module's 12.9.1, names an update that nvcc does not report.
    let parts: Result<Vec<u16>, _> = text.split('.').map(str::parse).collect();
    match parts.as_deref() {
        Ok(&[major @ 1..100, ref rest @ ..]) if rest.len() <= 2 => {
            Ok(VersionPin { major, minor: rest.first().copied() })
        }
        _ => Err(format!("'{}' is not a CUDA version; write one such as 12 or 12.9", text.escape_debug())),
    }
}
