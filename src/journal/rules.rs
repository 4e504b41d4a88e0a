//! The `[[rule]]` entries that would make a build's exceptions explicit.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashMapExt};

use super::{Build, Record};
use crate::arch::list::Capabilities;
use crate::arch::{Built, Image, Images, Kind, dotted};
use crate::plan::Topic;
use crate::policy::{Glob, Key, Mode};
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
    let places = places(&files);
    let mut chosen: Vec<_> = files.iter().filter_map(|(&file, need)| Some((file, need.as_ref()?))).collect();
    if chosen.len() > NAMED_ONE_BY_ONE {
        let widened: HashMap<_, _> =
            chosen.into_iter().map(|(file, settings)| (widest_alike(file, &places), settings)).collect();
        chosen = widened.into_iter().collect();
    }
    chosen.sort_unstable_by_key(|&(place, _)| place);
    let left_out = chosen.len().saturating_sub(MAX_PATTERNS);
    chosen.truncate(MAX_PATTERNS);

    let mut owners: HashMap<_, usize> = chosen.iter().flat_map(|&(place, _)| ends(place)).map(|end| (end, 0)).collect();
    for place in places.keys() {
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
    let needs = calls.into_iter().flat_map(|call| {
        call.subjects().iter().map(|file| (file.as_str(), call.exception.as_ref().map(|_| settings_for(call))))
    });
    needs.collect()
}

/// What the files at or below one path need, and how many they are.
struct PathNeed<'a> {
    need: Need<'a>,
    files: usize,
}

/// Returns, for each file and each directory above one, what all the files there need.
fn places<'a>(files: &'a HashMap<&str, Option<RuleSettings>>) -> HashMap<&'a str, PathNeed<'a>> {
    let mut places = HashMap::with_capacity(files.len());
    for (file, need) in files {
        for path in ancestors(file) {
            let place = places.entry(path).or_insert(PathNeed { need: need.as_ref(), files: 0 });
            place.need = place.need.filter(|&theirs| Some(theirs) == need.as_ref());
            place.files += 1;
        }
    }
    places
}

/// Returns the directory above `file` that covers the most files, all with the same need. Of equals, it takes the deepest.
fn widest_alike<'a>(file: &'a str, places: &HashMap<&str, PathNeed>) -> &'a str {
    let (mut widest, mut most_files) = (file, 1);
    for directory in ancestors(file).skip(1) {
        let place = &places[directory];
        if place.need.is_none() {
            break;
        }
        if place.files > most_files {
            (widest, most_files) = (directory, place.files);
        }
    }
    widest
}

/// Returns `/a/b`, `/a` and the empty path for `/a/b`.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    [path].into_iter().chain(path.rmatch_indices('/').map(|(slash, _)| &path[..slash]))
}

/// Returns `b`, `a/b` and `/a/b` for `/a/b`.
fn ends(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(slash, _)| &path[slash + 1..]).chain([path])
}

/// Returns the settings that give a file what this call built.
fn settings_for(call: &Record) -> RuleSettings {
    let built: Images = match &call.built {
        Built::Images(images) if !call.unchanged => images.iter().map(|image| image_for_rule(call, image)).collect(),
        _ => return RuleSettings { images: None, mode: Some(Mode::Keep) },
    };
    let inherits = call.on_conflict == Mode::Inherit || (!call.repairs.is_empty() && !call.is_guess);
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
