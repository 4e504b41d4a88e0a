//! Settings and a compiler as the names and values that a seal stores.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::SealError;
use crate::arch::{Release, Version};
use crate::os::{as_path, path_bytes};
use crate::settings::{Identity, Key, Rule, SealedCompiler, Settings};
use crate::text::joined;
use crate::toolkit::{HostDefect, HostSetup, Supplements};

/// This entry starts a rule. The `files` and settings that follow are that rule's.
pub const RULE: &str = "rule";
pub const FILES: &str = "files";
pub const COMPILER: &str = "compiler";
pub const WRAPPER: &str = "compiler-is-wrapper";
pub const IDENTITY: &str = "compiler-identity";
pub const RELEASE: &str = "compiler-release";
const HOST_COMPILER: &str = "compiler-host-compiler";
const REFUSES_DEFAULT: &str = "compiler-refuses-default-compiler";
const HEADER_DIRECTORY: &str = "compiler-header-directory";
const DEFAULT_FAILS_UNDER_CPP11: &str = "compiler-default-compiler-fails-under-c++11";
const CXX_FOR_PYTORCH: &str = "compiler-cxx-for-pytorch";
const IS_COMPLETED: &str = "compiler-is-completed";
/// Of these two, there is an entry for each root.
const PYTORCH_ROOT: &str = "compiler-pytorch-root";
const LIBRARY_ROOT: &str = "compiler-library-root";
pub const COMPILER_ENTRIES: &[&str] = &[
    COMPILER,
    WRAPPER,
    IDENTITY,
    RELEASE,
    HOST_COMPILER,
    REFUSES_DEFAULT,
    DEFAULT_FAILS_UNDER_CPP11,
    HEADER_DIRECTORY,
    CXX_FOR_PYTORCH,
    IS_COMPLETED,
    PYTORCH_ROOT,
    LIBRARY_ROOT,
];

pub type SealEntry<'a> = (&'a str, Vec<u8>);

/// Turns what is known of the real nvcc into named entries of a seal.
pub fn compiler_entries(compiler: &SealedCompiler) -> Vec<SealEntry<'static>> {
    let release = format!("{} {}", compiler.release.version, joined(&compiler.release.numbers, " "));
    let mut entries = vec![
        (COMPILER, path_bytes(&compiler.path).to_vec()),
        (IDENTITY, compiler.identity.to_string().into()),
        (RELEASE, release.into()),
    ];
    if compiler.is_wrapper {
        entries.push((WRAPPER, Vec::new()));
    }
    entries.extend(supplement_entries(&compiler.supplements));
    entries
}

pub fn supplement_entries(supplements: &Supplements) -> Vec<SealEntry<'static>> {
    let mut entries = Vec::new();
    match supplements.host.defect_of_default {
        Some(HostDefect::Fails) => entries.push((REFUSES_DEFAULT, Vec::new())),
        Some(HostDefect::FailsUnderCpp11) => entries.push((DEFAULT_FAILS_UNDER_CPP11, Vec::new())),
        None => {}
    }
    if supplements.is_completed {
        entries.push((IS_COMPLETED, Vec::new()));
    }
    for (name, paths) in [
        (HOST_COMPILER, supplements.host.compiler.as_slice()),
        (HEADER_DIRECTORY, supplements.host.header_directory.as_slice()),
        (CXX_FOR_PYTORCH, supplements.cxx_for_pytorch.as_slice()),
        (PYTORCH_ROOT, &supplements.pytorch_roots),
        (LIBRARY_ROOT, &supplements.library_roots),
    ] {
        entries.extend(paths.iter().map(|path| (name, path_bytes(path).to_vec())));
    }
    entries
}

/// Returns the settings and their rules. Equal settings give equal entries, however the user spelled them.
pub fn setting_entries(settings: &Settings) -> Vec<SealEntry<'static>> {
    let mut entries = entries_without_rules(settings);
    for rule in &settings.rules {
        entries.push((RULE, Vec::new()));
        entries.extend(rule.files.iter().map(|glob| (FILES, glob.as_str().into())));
        entries.extend(entries_without_rules(&Settings { general: rule.choice.clone(), ..Settings::default() }));
    }
    entries
}

fn entries_without_rules(settings: &Settings) -> Vec<SealEntry<'static>> {
    Key::ALL.iter().filter_map(|key| Some((key.name, key.get(settings)?.into_encoded_bytes()))).collect()
}

/// Reads one entry into `settings`. The checksum has been verified, so an entry that fails must be from a newer release.
pub fn read_setting(settings: &mut Settings, name: &str, value: &OsStr) -> Result<(), SealError> {
    let read = match (name, settings.rules.last_mut()) {
        (RULE, _) => {
            settings.rules.push(Rule::default());
            Some(())
        }
        (FILES, Some(rule)) => value.to_string_lossy().parse().ok().map(|glob| rule.files.push(glob)),
        (_, Some(rule)) => Key::named(name).and_then(|key| key.set_in(&mut rule.choice, value).ok()),
        (_, None) => Key::named(name).and_then(|key| key.set(settings, value, Path::new("")).ok()),
    };
    read.ok_or_else(|| SealError::TooNew(format!("the setting {}", name.escape_debug())))
}

/// Reads back what [`compiler_entries`] wrote. Returns `None` if an entry is missing or damaged.
pub fn read_compiler(entries: &[SealEntry]) -> Option<SealedCompiler> {
    let mut release = str::from_utf8(value_of(RELEASE, entries)?).ok()?.split_whitespace();
    let version = Version::parse(release.next()?)?;
    Some(SealedCompiler {
        path: paths_named(COMPILER, entries).next()?,
        is_wrapper: value_of(WRAPPER, entries).is_some(),
        identity: Identity::parse(str::from_utf8(value_of(IDENTITY, entries)?).ok()?)?,
        release: Release::new(version, release.map(|number| number.parse().ok()).collect::<Option<_>>()?),
        supplements: read_supplements(entries),
    })
}

fn read_supplements(entries: &[SealEntry]) -> Supplements {
    let has = |name| value_of(name, entries).is_some();
    let defects = [(REFUSES_DEFAULT, HostDefect::Fails), (DEFAULT_FAILS_UNDER_CPP11, HostDefect::FailsUnderCpp11)];
    Supplements {
        host: HostSetup {
            compiler: paths_named(HOST_COMPILER, entries).next(),
            defect_of_default: defects.into_iter().find(|&(name, _)| has(name)).map(|(_, defect)| defect),
            header_directory: paths_named(HEADER_DIRECTORY, entries).next(),
        },
        cxx_for_pytorch: paths_named(CXX_FOR_PYTORCH, entries).next(),
        is_completed: has(IS_COMPLETED) || has(LIBRARY_ROOT),
        pytorch_roots: paths_named(PYTORCH_ROOT, entries).collect(),
        library_roots: paths_named(LIBRARY_ROOT, entries).collect(),
    }
}

fn value_of<'a>(wanted: &str, entries: &'a [SealEntry]) -> Option<&'a [u8]> {
    entries.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.as_slice())
}

fn paths_named(wanted: &str, entries: &[SealEntry]) -> impl Iterator<Item = PathBuf> {
    entries.iter().filter(move |(name, _)| *name == wanted).map(|(_, value)| as_path(value).into())
}
