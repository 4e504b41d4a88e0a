//! What the shim did in one build.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Journal, Record};
use crate::arch::{Image, Kind};
use crate::os::joined;
use crate::policy::{Glob, Key};

#[derive(Debug, Serialize)]
pub struct Summary {
    pub schema: u32,
    pub calls: usize,
    pub configure_calls: usize,
    pub failed_calls: usize,
    pub damaged_lines: Vec<usize>,
    /// For each target, the number of calls that lost or gained it.
    pub dropped: BTreeMap<Image, usize>,
    pub added: BTreeMap<Image, usize>,
    pub exceptions: Vec<Exception>,
    /// The objects' virtual architecture lists, the most common first. More than one can break a Thrust link.
    pub arch_lists: Vec<ArchList>,
    /// TOML that makes the exceptions explicit.
    pub rules: String,
}

#[derive(Debug, Serialize)]
pub struct Exception {
    pub file: String,
    pub built: Option<Vec<Image>>,
    pub reason: String,
}

#[derive(Debug, Serialize)]
pub struct ArchList {
    /// Empty where nvcc decided.
    pub list: Vec<Image>,
    pub files: BTreeSet<String>,
}

impl Summary {
    pub fn of(journal: &Journal) -> Self {
        let current = journal.current();
        let (mut dropped, mut added) = (BTreeMap::new(), BTreeMap::new());
        for record in journal.records.iter().filter(|record| !record.configure && !record.stands) {
            let built = record.built.as_ref().unwrap_or(&record.policy);
            for (counts, images, others) in
                [(&mut dropped, &record.requested, built), (&mut added, built, &record.requested)]
            {
                images
                    .iter()
                    .filter(|image| !others.contains(image))
                    .for_each(|&image| *counts.entry(image).or_insert(0) += 1);
            }
        }
        let exception = |record: &&Record| {
            Some(Exception {
                file: record.subjects().join(" "),
                built: record.built.clone(),
                reason: record.exception.clone()?,
            })
        };
        Self {
            schema: 1,
            calls: journal.records.len(),
            configure_calls: journal.records.iter().filter(|record| record.configure).count(),
            failed_calls: journal.records.iter().filter(|record| record.failed).count(),
            damaged_lines: journal.damaged_lines.clone(),
            dropped,
            added,
            exceptions: current.iter().filter_map(exception).collect(),
            arch_lists: arch_lists(&current),
            rules: rules(&current),
        }
    }
}

fn arch_lists(records: &[&Record]) -> Vec<ArchList> {
    let mut groups: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for record in records.iter().filter(|record| record.phase.makes_host_code() && !record.sources.is_empty()) {
        groups.entry(record.arch_list.clone()).or_default().extend(record.sources.iter().cloned());
    }
    let mut lists: Vec<_> = groups.into_iter().map(|(list, files)| ArchList { list, files }).collect();
    lists.sort_by_key(|group| std::cmp::Reverse(group.files.len()));
    lists
}

fn rules(records: &[&Record]) -> String {
    let all_files: BTreeSet<_> = records.iter().flat_map(|record| record.subjects()).collect();
    // A rule covers every call on a file, so the call that makes its object has the last word.
    let mut exceptions: Vec<_> = records.iter().filter(|record| record.exception.is_some()).collect();
    exceptions.sort_by_key(|record| record.phase as u8);
    let has_object =
        |file: &String| records.iter().any(|record| record.phase.makes_fatbin() && record.subjects().contains(file));
    let settings_of: BTreeMap<_, _> = exceptions
        .iter()
        .flat_map(|record| {
            record
                .subjects()
                .iter()
                .filter(|file| record.phase.makes_fatbin() || !has_object(file))
                .map(|file| (file, rule_settings(record)))
        })
        .collect();
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (file, settings) in settings_of {
        groups.entry(settings).or_default().push(toml::Value::from(pattern_for(file, &all_files)));
    }
    joined(
        groups
            .into_iter()
            .map(|(settings, files)| format!("[[rule]]\nfiles = {}\n{settings}", toml::Value::from(files))),
        "\n",
    )
}

fn rule_settings(record: &Record) -> String {
    let Some(built) = record.built.as_ref().filter(|_| !record.stands) else {
        return format!("{} = \"keep\"\n", Key::ON_CONFLICT.name);
    };
    let targets = |kind| {
        built
            .iter()
            .map(|image| image.lto_as_sass())
            .filter(|image| image.kind == kind)
            .map(|image| image.target)
            .collect::<BTreeSet<_>>()
    };
    let (sass, ptx) = (targets(Kind::Sass), targets(Kind::Ptx));
    let capabilities = if sass.is_empty() {
        joined(ptx.iter().map(|target| format!("{target}-virtual")), ",")
    } else {
        joined(sass.iter().map(|target| target.dotted()), ",")
    };
    let ptx = if ptx.is_empty() { "none".into() } else { joined(ptx.iter().map(|target| target.dotted()), ",") };
    format!("{} = \"{capabilities}\"\n{} = \"{ptx}\"\n", Key::CAPABILITIES.name, Key::PTX.name)
}

/// The shortest end of the path that no other file of the build has, so that the rule outlives the build directory.
fn pattern_for(file: &str, all_files: &BTreeSet<&String>) -> String {
    let mut ends = file.rmatch_indices('/').map(|(slash, _)| &file[slash..]);
    match ends.find(|end| all_files.iter().filter(|other| other.ends_with(end)).count() == 1) {
        Some(end) => format!("**{}", Glob::escape(end)),
        None => Glob::escape(file),
    }
}
