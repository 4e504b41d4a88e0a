use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::{Word, colon_list, word};

/// The environment as a list of `NAME=value` words, so that what we do not change reaches the child as it came.
#[derive(Clone, Default)]
pub struct Environment(Vec<Word>);

impl Environment {
    pub fn new(entries: Vec<Word>) -> Self {
        Self(entries)
    }

    pub fn entries(&self) -> &[Word] {
        &self.0
    }

    /// Returns the value of a variable. An empty one counts as unset.
    pub fn get(&self, name: &str) -> Option<&'static OsStr> {
        let value = self.0.iter().find_map(|entry| value_of(entry, name))?;
        if value.is_empty() { None } else { Some(OsStr::from_bytes(value)) }
    }

    /// Returns true if a variable is set, even to an empty value.
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|entry| value_of(entry, name).is_some())
    }

    /// Returns the names and values of the variables that start with `prefix`.
    pub fn starting_with(&self, prefix: &str) -> impl Iterator<Item = (&'static [u8], &'static [u8])> {
        let entries = self.0.iter().map(|entry| entry.to_bytes());
        entries.filter(|entry| entry.starts_with(prefix.as_bytes())).filter_map(name_and_value)
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.unset(name);
        self.0.push(word([name.as_bytes(), b"=", value.as_ref().as_bytes()].concat()));
    }

    /// Adds an item to the end of a colon-separated list.
    pub fn append(&mut self, name: &str, item: impl AsRef<OsStr>) {
        self.set(name, colon_list(self.get(name).into_iter().chain([item.as_ref()])));
    }

    pub fn unset(&mut self, name: &str) {
        self.0.retain(|entry| value_of(entry, name).is_none());
    }
}

fn name_and_value(entry: &[u8]) -> Option<(&[u8], &[u8])> {
    let equals = entry.iter().position(|&byte| byte == b'=')?;
    Some((&entry[..equals], &entry[equals + 1..]))
}

fn value_of(entry: Word, name: &str) -> Option<&'static [u8]> {
    entry.to_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")
}
