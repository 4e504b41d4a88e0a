use std::path::Path;

use super::*;
use crate::arch::{Built, Images};
use crate::nvcc::Phase;
use crate::os::as_path;
use crate::settings::Glob;
use crate::text::joined;

const STORED: &str = include_str!("../../wrapper-tests/data/journal-schema-1.jsonl");

fn parsed(text: &str) -> Result<Build, JournalError> {
    Build::read_from(text.as_bytes(), Path::new("journal"))
}

/// A compile of `file`, which is an exception if it names what it got.
fn compiled(file: &str, got: &str) -> Record {
    Record {
        schema: Record::SCHEMA,
        phase: Phase::Compile,
        sources: vec![file.into()],
        built: Built::Images(Images::spelled(got)),
        exception: (!got.is_empty()).then(|| "a reason".into()),
        ..Record::default()
    }
}

fn build_of(records: impl IntoIterator<Item = Record>) -> Build {
    parsed(&joined(records.into_iter().map(|record| serde_json::to_string(&record).unwrap()), "\n")).unwrap()
}

fn patterns(build: &Build) -> Vec<String> {
    let table: toml::Table = build.rules().parse().unwrap();
    let rules = table.get("rule").into_iter().flat_map(|rules| rules.as_array().unwrap());
    rules.flat_map(|rule| rule["files"].as_array().unwrap()).map(|file| file.as_str().unwrap().into()).collect()
}

#[test]
fn lines_are_read_as_people_and_full_disks_leave_them() {
    for (label, text, expected) in [
        ("as written", STORED.into(), "2 calls, damaged []"),
        ("saved on Windows", format!("\u{feff}{}\r\n", STORED.replace('\n', "\r\n")), "2 calls, damaged []"),
        ("torn", format!("{}{STORED}", &STORED[..40]), "2 calls, damaged [1]"),
        ("empty", String::new(), "0 calls, damaged []"),
        ("a new field", r#"{"schema":1,"colour":3}"#.into(), "1 calls, damaged []"),
        ("other text", "int main() {}".into(), "is not a journal"),
        ("a later schema", r#"{"schema":2,"phase":"teleport"}"#.into(), "schema 2, from a newer nvcc-shim"),
    ] {
        let found = match parsed(&text) {
            Ok(build) => format!("{} calls, damaged {:?}", build.counts.calls, build.counts.damaged_lines),
            Err(error) => error.to_string(),
        };
        assert!(found.contains(expected), "{label}: {found}");
    }
}

#[test]
fn only_the_last_call_that_made_a_file_counts() {
    let failed = Record { failed: true, ..compiled("/b.cu", "") };
    let build = build_of([compiled("/a.cu", "sm_90a"), compiled("/b.cu", "sm_75"), compiled("/a.cu", ""), failed]);
    assert_eq!(joined(build.exceptions().map(|exception| exception.file), " "), "/b.cu");
}

#[test]
fn a_pattern_is_the_shortest_end_that_no_other_file_has() {
    let files = [("/s/a/k.cu", ""), ("/s/b/k.cu", "sm_90a"), ("/s/odd[1].cu", "sm_90a"), ("/k.cu", "sm_90a")];
    let build = build_of(files.map(|(file, got)| compiled(file, got)));
    assert_eq!(patterns(&build), ["**/b/k.cu", r"**/odd\[1\].cu", "/k.cu"]);
}

#[test]
fn many_files_are_named_by_their_directory() {
    let alike = (0..4000).map(|index| compiled(&format!("/s/gen/hopper/{}/k{index}.cu", index % 7), "sm_90a"));
    let build = build_of(alike.chain([compiled("/s/main.cu", ""), compiled("/s/old.cu", "sm_75")]));
    assert_eq!(patterns(&build), ["**/old.cu", "**/hopper/**"]);
}

#[test]
fn a_rule_matches_a_name_that_is_not_plain_text() {
    for name in [&b"/s/\x1b[31m.cu"[..], b"/s/two\nlines\".cu", b"/s/caf\xe9\xe2\x82.cu"] {
        let build = build_of([compiled(&Record::text_of(as_path(name)), "sm_90a")]);
        assert!(!build.rules().contains('\x1b') && build.rules().lines().count() == 4);
        assert!(patterns(&build)[0].parse::<Glob>().unwrap().matches(as_path(name)), "{}", name.escape_ascii());
    }
}

#[test]
fn patterns_that_match_no_file_are_listed() {
    let patterns = vec!["**/hopper".into(), "**/*.cu".into()];
    let build = build_of([Record { patterns, ..compiled("/s/hopper/k.cu", "") }]);
    assert_eq!(build.unused_patterns(), ["hopper".parse().unwrap()]);
}
