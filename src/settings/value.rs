//! The text of one setting, and the ways to read it. The caller puts the setting's origin in front of an error.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::str::FromStr;

use super::Switch;
use crate::text::{joined, shown};

#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub text: &'a OsStr,
    /// Where a relative path starts.
    pub base: &'a Path,
}

impl Value<'_> {
    pub fn parse<T: FromStr<Err: ToString>>(self) -> Result<T, String> {
        self.filled()?.to_string_lossy().trim().parse().map_err(|error: T::Err| error.to_string())
    }

    /// Reads the value as one of `known`, in any letter case. The error suggests the nearest name.
    pub fn one_of<T: Copy + ToString>(self, known: &[T]) -> Result<T, String> {
        let (text, names): (String, Vec<_>) = (self.parse()?, known.iter().map(T::to_string).collect());
        match names.iter().position(|name| name.eq_ignore_ascii_case(&text)) {
            Some(index) => Ok(known[index]),
            None => {
                let meant = nearest(&text, names.iter().map(String::as_str));
                Err(format!("'{}' is not one of {}; did you mean {meant}?", text.escape_debug(), joined(&names, ", ")))
            }
        }
    }

    pub fn switch(self) -> Result<Switch, String> {
        self.one_of(&[Switch::On, Switch::Off])
    }

    pub fn path(self) -> Result<OsString, String> {
        Ok(self.base.join(self.filled()?).into())
    }

    /// Reads a path, or a bare name to look for on `PATH`.
    pub fn program(self) -> Result<OsString, String> {
        if self.text.as_bytes().contains(&b'/') { self.path() } else { Ok(self.filled()?.into()) }
    }

    /// Reads a program and its arguments, split as a shell would. The list may be empty.
    pub fn command(self) -> Result<Vec<OsString>, String> {
        if self.text.as_bytes().trim_ascii().is_empty() {
            return Ok(Vec::new());
        }
        let text = self.filled()?.as_bytes().trim_ascii();
        let words =
            shlex::bytes::split(text).ok_or_else(|| format!("'{}' has an unclosed quote; close it", shown(text)))?;
        let mut words: Vec<_> = words.into_iter().map(OsString::from_vec).collect();
        if let Some(name) = words.first_mut() {
            *name = Value { text: name, ..self }.program()?;
        }
        Ok(words)
    }

    /// Returns the text, or an error if it is blank.
    fn filled(&self) -> Result<&OsStr, String> {
        let bytes = self.text.as_bytes();
        if bytes.contains(&0) || bytes.trim_ascii().is_empty() {
            return Err(format!("'{}' is not a value; write one, or leave the setting out", shown(bytes)));
        }
        Ok(self.text)
    }
}

/// Returns the known name that is most like a misspelled one.
pub fn nearest<'a>(wrong: &str, known: impl Iterator<Item = &'a str>) -> &'a str {
    let wrong: String = wrong.to_lowercase().chars().take(100).collect();
    let scored = known.map(|name| (strsim::sorensen_dice(&wrong, &name.to_lowercase()), name));
    scored.max_by(|one, other| one.0.total_cmp(&other.0)).map_or("", |(_, name)| name)
}
