//! Settings and a compiler as the names and values that a seal stores.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::SealError;
use crate::arch::{Release, Version};
use crate::os::{as_path, path_bytes};
use crate::settings::{Identity, Key, Rule, SealedCompiler, Settings};
use crate::text::joined;
use crate::toolkit::Supplements;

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
/// There is one such entry for each root.
const LIBRARY_ROOT: &str = "compiler-library-root";
pub const COMPILER_ENTRIES: [&str; 8] =
    [COMPILER, WRAPPER, IDENTITY, RELEASE, HOST_COMPILER, REFUSES_DEFAULT, HEADER_DIRECTORY, LIBRARY_ROOT];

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
    let supplements = &compiler.supplements;
    entries.extend(supplements.host_compiler.iter().map(|path| (HOST_COMPILER, path_bytes(path).to_vec())));
    if supplements.refuses_default_compiler {
        entries.push((REFUSES_DEFAULT, Vec::new()));
    }
    entries.extend(supplements.header_directory.iter().map(|path| (HEADER_DIRECTORY, path_bytes(path).to_vec())));
    entries.extend(supplements.library_roots.iter().map(|path| (LIBRARY_ROOT, path_bytes(path).to_vec())));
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
        supplements: Supplements {
            host_compiler: paths_named(HOST_COMPILER, entries).next(),
            refuses_default_compiler: value_of(REFUSES_DEFAULT, entries).is_some(),
            header_directory: paths_named(HEADER_DIRECTORY, entries).next(),
            library_roots: paths_named(LIBRARY_ROOT, entries).collect(),
        },
    })
}

fn value_of<'a>(wanted: &str, entries: &'a [SealEntry]) -> Option<&'a [u8]> {
    entries.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.as_slice())
}

fn paths_named(wanted: &str, entries: &[SealEntry]) -> impl Iterator<Item = PathBuf> {
    entries.iter().filter(move |(name, _)| *name == wanted).map(|(_, value)| as_path(value).into())
}
