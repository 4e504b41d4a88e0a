//! Format 1 stored its values by position. These types are that layout, and must never change.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use serde::Deserialize;

use super::entries::{COMPILER, FILES, IDENTITY, RELEASE, RULE, SealEntry, WRAPPER};
use crate::text::joined;

#[derive(Deserialize)]
struct StoredSeal {
    general: StoredChoice,
    rules: Vec<(Vec<String>, StoredChoice)>,
    _nvcc_setting: Option<OsString>,
    cuda_version: Option<(u16, Option<u16>)>,
    min_driver: Option<(u16, Option<u16>, Option<u16>)>,
    cudart: Option<String>,
    host_compiler: Option<OsString>,
    launcher: Vec<OsString>,
    journal: Option<OsString>,
    nvcc: OsString,
    nvcc_is_wrapper: bool,
    size: u64,
    modified: (i64, i64),
    version: (u16, u16),
    architectures: Vec<u16>,
}

#[derive(Deserialize)]
struct StoredChoice {
    /// SASS, PTX, and whether the list said `native`.
    capabilities: Option<(Vec<StoredTarget>, Vec<StoredTarget>, bool)>,
    /// PTX, and whether the list said `highest`.
    ptx: Option<(Vec<StoredTarget>, bool)>,
    mode: Option<StoredMode>,
}

#[derive(Deserialize)]
struct StoredTarget(u16, StoredSuffix);

#[derive(Deserialize)]
enum StoredSuffix {
    Plain,
    Family,
    Specific,
}

#[derive(Debug, Deserialize)]
enum StoredMode {
    Replace,
    Narrow,
    Merge,
    Keep,
    Try,
    Error,
    Force,
}

/// Converts a payload of format 1 into the entries that format 2 would hold.
pub fn entries(payload: &[u8]) -> postcard::Result<Vec<SealEntry<'static>>> {
    let seal: StoredSeal = postcard::from_bytes(payload)?;
    let ((major, minor), (seconds, nanoseconds)) = (seal.version, seal.modified);
    let known = [
        (COMPILER, Some(seal.nvcc.into_encoded_bytes())),
        (WRAPPER, if seal.nvcc_is_wrapper { Some(Vec::new()) } else { None }),
        (IDENTITY, Some(format!("{} {seconds} {nanoseconds}", seal.size).into())),
        (RELEASE, Some(format!("{major}.{minor} {}", joined(seal.architectures, " ")).into())),
        ("cuda-version", seal.cuda_version.map(|(major, minor)| dotted(&[Some(major), minor]))),
        ("min-driver", seal.min_driver.map(|(branch, build, patch)| dotted(&[Some(branch), build, patch]))),
        ("cudart", seal.cudart.map(Into::into)),
        ("host-compiler", seal.host_compiler.map(OsString::into_encoded_bytes)),
        ("launcher", shlex::bytes::try_join(seal.launcher.iter().map(|word| word.as_bytes())).ok()),
        ("journal", seal.journal.map(OsString::into_encoded_bytes)),
    ];
    let mut entries: Vec<_> = known.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    seal.general.add_to(&mut entries);
    for (files, choice) in seal.rules {
        entries.push((RULE, Vec::new()));
        entries.extend(files.into_iter().map(|glob| (FILES, glob.into())));
        choice.add_to(&mut entries);
    }
    Ok(entries)
}

impl StoredChoice {
    /// Translates the targets and mode of format 1 into the entries of today's format.
    fn add_to(self, entries: &mut Vec<SealEntry>) {
        if let Some((sass, ptx, native)) = self.capabilities {
            let native = if native { "native" } else { "" };
            let list = format!("{},{},{native}", listed(&sass, ""), listed(&ptx, "-virtual"));
            entries.push(("cuda-compute-capabilities", list.into()));
        }
        if let Some((targets, highest)) = self.ptx {
            let last = match (highest, targets.is_empty()) {
                (true, _) => "highest",
                (false, true) => "none",
                (false, false) => "",
            };
            entries.push(("cuda-ptx-architectures", format!("{},{last}", listed(&targets, "")).into()));
        }
        entries.extend(self.mode.map(|mode| ("on-conflict", format!("{mode:?}").into())));
    }
}

fn dotted(parts: &[Option<u16>]) -> Vec<u8> {
    joined(parts.iter().flatten(), ".").into_bytes()
}

fn listed(targets: &[StoredTarget], ending: &str) -> String {
    joined(targets.iter().map(|target| target.dotted() + ending), ",")
}

impl StoredTarget {
    /// Returns the target as a user writes it, such as `9.0a`.
    fn dotted(&self) -> String {
        let Self(number, suffix) = self;
        let letter = match suffix {
            StoredSuffix::Plain => "",
            StoredSuffix::Family => "f",
            StoredSuffix::Specific => "a",
        };
        format!("{}.{}{letter}", number / 10, number % 10)
    }
}
