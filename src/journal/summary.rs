//! What `report` shows of one build.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Serialize, Serializer};

use super::build::{Build, Counts};
use super::closing::MAX_LINES;
use super::costs::Costs;
use super::failure::Failure;
use super::remedies::Remedies;
use super::rules;
use crate::arch::{Built, Images};
use crate::plan::Remark;
use crate::settings::Glob;

#[derive(Debug, Serialize)]
pub struct Exception<'a> {
    pub file: String,
    pub built: &'a Built,
    pub reason: &'a str,
}

#[derive(Serialize)]
pub struct Remarked<'a> {
    pub file: String,
    #[serde(flatten)]
    pub remark: &'a Remark,
}

/// The sources that were compiled for one list of virtual architectures.
#[derive(Serialize)]
pub struct ArchList<'a> {
    /// This is empty if nvcc decided the targets.
    pub list: &'a Images,
    pub files: BTreeSet<&'a str>,
}

impl Build {
    pub fn exceptions(&self) -> impl Iterator<Item = Exception<'_>> {
        self.calls.iter().filter_map(|call| {
            let reason = call.exception.as_deref()?;
            Some(Exception { file: call.subjects().join(" "), built: &call.built, reason })
        })
    }

    pub fn exception_count(&self) -> usize {
        self.calls.iter().filter(|call| call.exception.is_some()).count()
    }

    pub fn remarks(&self) -> impl Iterator<Item = Remarked<'_>> {
        self.calls.iter().flat_map(|call| {
            call.remarks.iter().map(|remark| Remarked { file: call.subjects_of(remark).join(" "), remark })
        })
    }

    /// Returns the lists, the most common first. If there is more than one, files that share Thrust types may not link.
    pub fn arch_lists(&self) -> Vec<ArchList<'_>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for call in self.calls.iter().filter(|call| call.phase.makes_host_code() && !call.sources.is_empty()) {
            groups.entry(&call.arch_list).or_default().extend(call.sources.iter().map(String::as_str));
        }
        let mut lists: Vec<_> =
            groups.into_iter().map(|(list, files)| ArchList { list, files: files.into_iter().collect() }).collect();
        lists.sort_by_key(|group| std::cmp::Reverse(group.files.len()));
        lists
    }

    /// Returns the rules that make the exceptions explicit, as TOML.
    pub fn rules(&self) -> String {
        rules::proposed(self)
    }

    /// Returns the patterns of rules that match no file of the build.
    pub fn unused_patterns(&self) -> Vec<Glob> {
        let files = self.calls.iter().flat_map(|call| call.subjects());
        let globs = self.patterns.iter().filter_map(|pattern| pattern.parse::<Glob>().ok());
        globs.filter(|glob| !files.clone().any(|file| glob.matches(file.as_ref()))).collect()
    }
}

/// What `report --json` prints.
#[derive(Serialize)]
struct ReportDocument<'a> {
    schema: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<&'a str>,
    #[serde(flatten)]
    counts: &'a Counts,
    #[serde(skip_serializing_if = "Option::is_none")]
    costs: Option<Costs>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedies: Option<Remedies<'a>>,
    exceptions: Vec<Exception<'a>>,
    remarks: Vec<Remarked<'a>>,
    summary: Vec<String>,
    arch_lists: Vec<ArchList<'a>>,
    rules: String,
    unused_patterns: Vec<&'a str>,
}

impl Serialize for Build {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let unused = self.unused_patterns();
        let document = ReportDocument {
            schema: 1,
            run: self.run.as_deref(),
            counts: &self.counts,
            costs: self.costs(),
            failure: self.failure(),
            remedies: self.remedies(),
            exceptions: self.exceptions().collect(),
            remarks: self.remarks().collect(),
            summary: self.closing_lines(MAX_LINES),
            rules: self.rules(),
            arch_lists: self.arch_lists(),
            unused_patterns: unused.iter().map(Glob::as_str).collect(),
        };
        document.serialize(serializer)
    }
}
