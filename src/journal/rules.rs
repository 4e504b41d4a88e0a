//! The `[[rule]]` entries that would make a build's exceptions explicit.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashMapExt};

use super::{Build, Record};
use crate::arch::list::Capabilities;
use crate::arch::{Built, Image, Images, Kind, dotted};
use crate::plan::Topic;
use crate::settings::{Glob, Key, Mode};
use crate::text::joined;

/// If more files than this need a rule, whole directories are named where possible.
const NAMED_ONE_BY_ONE: usize = 50;
const MAX_PATTERNS: usize = 10_000;

/// What a rule must say to give a file what its call built.
#[derive(PartialEq)]
struct RuleSettings {
    images: Option<Images>,
    mode: Option<Mode>,
}

/// The rule that some files need. It is `None` if they got the policy, or need different rules.
type Need<'a> = Option<&'a RuleSettings>;

/// Returns the rules as TOML.
pub(super) fn proposed(build: &Build) -> String {
    if build.calls.iter().all(|call| call.exception.is_none()) {
        return String::new();
    }
    let files = needs_of_files(build);
    let directories = needs_of_directories(&files);
    let mut chosen: Vec<_> = files.iter().filter_map(|(&file, need)| Some((file, need.as_ref()?))).collect();
    if chosen.len() > NAMED_ONE_BY_ONE {
        let widened: HashMap<_, _> =
            chosen.into_iter().map(|(file, settings)| (widest_alike(file, &directories), settings)).collect();
        chosen = widened.into_iter().collect();
    }
    chosen.sort_unstable_by_key(|&(place, _)| place);
    let left_out = chosen.len().saturating_sub(MAX_PATTERNS);
    chosen.truncate(MAX_PATTERNS);

    let mut owners: HashMap<_, usize> = chosen.iter().flat_map(|&(place, _)| ends(place)).map(|end| (end, 0)).collect();
    for place in files.keys().chain(directories.keys()) {
        for end in ends(place) {
            // If no chosen path has this end, none has a longer one.
            let Some(count) = owners.get_mut(end) else { break };
            *count += 1;
        }
    }
    let mut groups: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (place, settings) in chosen {
        // The pattern is the shortest end that no other path has, so that the rule also works in another directory.
        let end = Glob::escape(ends(place).find(|end| owners[end] == 1).unwrap_or(place));
        let anchor = if end.starts_with('/') || end.is_empty() { "" } else { "**/" };
        let below = if files.contains_key(place) { "" } else { "/**" };
        groups.entry(settings.to_toml()).or_default().insert(quoted(&format!("{anchor}{end}{below}")));
    }
    let mut rules = Vec::new();
    for (settings, files) in &groups {
        rules.push(format!("[[rule]]\nfiles = [{}]\n{settings}", joined(files, ", ")));
    }
    if left_out > 0 {
        rules.push(format!("# {left_out} more are left out. For so many, set on-conflict instead.\n"));
    }
    rules.join("\n")
}

/// Returns, for each file of the build, the settings of the rule that it needs.
fn needs_of_files(build: &Build) -> HashMap<&str, Option<RuleSettings>> {
    // A rule covers every call on a file, so the call that makes its object decides.
    let mut calls: Vec<_> = build.calls.iter().collect();
    calls.sort_by_key(|call| (call.phase.makes_fatbin(), call.exception.is_some()));
    let mut needs = HashMap::with_capacity(calls.len());
    for call in calls {
        for file in call.subjects() {
            needs.insert(file.as_str(), call.exception.as_ref().map(|_| settings_for(call)));
        }
    }
    needs
}

/// What the files below one directory need, and how many they are.
#[derive(Clone, Copy)]
struct DirectoryNeed<'a> {
    need: Need<'a>,
    files: usize,
}

impl DirectoryNeed<'_> {
    fn add(&mut self, other: Self) {
        if self.need != other.need {
            self.need = None;
        }
        self.files += other.files;
    }
}

/// Returns, for each directory above a file, what all the files below it need.
fn needs_of_directories<'a>(files: &'a HashMap<&str, Option<RuleSettings>>) -> HashMap<&'a str, DirectoryNeed<'a>> {
    // Files are many and directories few, so each file is added to its own directory only.
    let mut parents: HashMap<_, DirectoryNeed> = HashMap::new();
    for (file, need) in files {
        let Some(directory) = parent(file) else { continue };
        let one = DirectoryNeed { need: need.as_ref(), files: 1 };
        parents.entry(directory).and_modify(|sum| sum.add(one)).or_insert(one);
    }
    let mut directories: HashMap<_, DirectoryNeed> = HashMap::new();
    for (parent, its_files) in parents {
        for directory in [parent].into_iter().chain(directories_above(parent)) {
            directories.entry(directory).and_modify(|sum| sum.add(its_files)).or_insert(its_files);
        }
    }
    directories
}

/// Returns the directory above `file` that covers the most files, all with the same need. Of equals, it takes the deepest.
fn widest_alike<'a>(file: &'a str, directories: &HashMap<&str, DirectoryNeed>) -> &'a str {
    let (mut widest, mut most_files) = (file, 1);
    for directory in directories_above(file) {
        let below = directories[directory];
        if below.need.is_none() {
            break;
        }
        if below.files > most_files {
            (widest, most_files) = (directory, below.files);
        }
    }
    widest
}

/// Returns `/a` for `/a/b`, and the empty path for `/a`.
fn parent(path: &str) -> Option<&str> {
    memchr::memrchr(b'/', path.as_bytes()).map(|slash| &path[..slash])
}

/// Returns `/a` and the empty path for `/a/b`.
fn directories_above(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(parent(path), |directory| parent(directory))
}

/// Returns `b`, `a/b` and `/a/b` for `/a/b`.
fn ends(path: &str) -> impl Iterator<Item = &str> {
    memchr::memrchr_iter(b'/', path.as_bytes()).map(|slash| &path[slash + 1..]).chain([path])
}

/// Returns the settings that give a file what this call built.
fn settings_for(call: &Record) -> RuleSettings {
    let built: Images = match &call.built {
        Built::Images(images) if !call.unchanged => images.iter().map(|image| image_for_rule(call, image)).collect(),
        _ => return RuleSettings { images: None, mode: Some(Mode::Keep) },
    };
    let is_tied = call.remarks.iter().any(|remark| remark.topic == Topic::Tied);
    let inherits = call.on_conflict == Mode::Inherit || is_tied || (!call.repairs.is_empty() && !call.is_guess);
    if inherits && !call.remarks.iter().any(|remark| matches!(remark.topic, Topic::OtherTargets | Topic::Extra)) {
        return RuleSettings { images: None, mode: Some(Mode::Inherit) };
    }
    RuleSettings { images: Some(built), mode: if inherits { Some(Mode::Inherit) } else { None } }
}

impl RuleSettings {
    fn to_toml(&self) -> String {
        let mut text = String::new();
        if let Some(images) = &self.images {
            let (sass, ptx) = (images.targets(Kind::Sass), images.targets(Kind::Ptx));
            // The list cannot be empty, and a rule without it would inherit the general one.
            let capabilities =
                Capabilities { ptx: if sass.is_empty() { ptx.clone() } else { Vec::new() }, sass, native: false };
            text += &format!("{} = \"{capabilities}\"\n", Key::CAPABILITIES.name);
            text += &format!("{} = \"{}\"\n", Key::PTX.name, dotted(&ptx));
        }
        if let Some(mode) = self.mode {
            text += &format!("{} = \"{mode}\"\n", Key::ON_CONFLICT.name);
        }
        text
    }
}

/// Returns the image that a rule should name to get this one.
///
/// No rule can express a repair's guess. But a guess is of the GPU's own generation, so SASS for that architecture does
/// as well.
fn image_for_rule(call: &Record, image: Image) -> Image {
    match call.repairs.get(&image.lto_as_sass()) {
        Some(from) if call.is_guess => from.as_kind(Kind::Sass),
        _ => image.lto_as_sass(),
    }
}

/// Returns a TOML string on one line, with no control character that a terminal would obey.
fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            _ if character.is_control() => quoted += &format!("\\u{:04X}", u32::from(character)),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}
