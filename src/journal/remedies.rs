//! The remedies that a build's files needed.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Build;
use crate::causes::Remedy;
use crate::text::{counted, joined};

#[derive(Serialize)]
pub struct Remedies<'a> {
    /// What the tries that failed have taken.
    pub cpu_milliseconds: u64,
    pub used: Vec<UsedRemedy<'a>>,
}

#[derive(Serialize)]
pub struct UsedRemedy<'a> {
    pub name: &'a str,
    /// The edit that would make it needless. A later release's journal may name a remedy that this one lacks.
    pub edit: Option<String>,
    pub files: BTreeSet<&'a str>,
}

impl Build {
    /// Returns `None` if no file needed one.
    pub fn remedies(&self) -> Option<Remedies<'_>> {
        let mut files: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for mended in &self.mended {
            for name in &mended.remedies {
                files.entry(name).or_default().insert(&mended.file);
            }
        }
        if files.is_empty() {
            return None;
        }
        let used = files.into_iter().map(|(name, files)| UsedRemedy {
            name,
            edit: Remedy::named(name).map(Remedy::edit),
            files,
        });
        Some(Remedies {
            cpu_milliseconds: self.mended.iter().map(|mended| mended.cpu_milliseconds).sum(),
            used: used.collect(),
        })
    }

    /// Returns the summary's line about them.
    pub(super) fn mended_line(&self) -> Option<String> {
        let used = self.remedies()?.used;
        let files: BTreeSet<_> = used.iter().flat_map(|remedy| &remedy.files).collect();
        let counts = used.iter().map(|remedy| format!("{} ({})", remedy.name, remedy.files.len()));
        Some(format!("Mended, {}, with the remedies for: {}.", counted(files.len(), "file"), joined(counts, ", ")))
    }
}
