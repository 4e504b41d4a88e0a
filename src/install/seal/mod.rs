//! The settings that an installed shim carries inside its own file.
//!
//! The payload of format 2 is a list of names and values in postcard: each setting that is set, as a user would write
//! it, and what is known of the compiler. So a new setting needs no new format.

mod format_1;
mod section;
#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use section::SealError;

use super::{Compiler, Identity};
use crate::arch::{Release, Version};
use crate::os::{as_path, path_bytes};
use crate::policy::{Key, Rule, Settings};
use crate::text::joined;
use crate::toolkit::Supplements;

const FORMAT: u32 = 2;
/// This entry starts a rule. The `files` and settings that follow are that rule's.
const RULE: &str = "rule";
const FILES: &str = "files";
const COMPILER: &str = "compiler";
const WRAPPER: &str = "compiler-is-wrapper";
const IDENTITY: &str = "compiler-identity";
const RELEASE: &str = "compiler-release";
const HOST_COMPILER: &str = "compiler-host-compiler";
const REFUSES_DEFAULT: &str = "compiler-refuses-default-compiler";
const HEADER_DIRECTORY: &str = "compiler-header-directory";
/// One entry for each.
const LIBRARY_ROOT: &str = "compiler-library-root";
const COMPILER_ENTRIES: [&str; 8] =
    [COMPILER, WRAPPER, IDENTITY, RELEASE, HOST_COMPILER, REFUSES_DEFAULT, HEADER_DIRECTORY, LIBRARY_ROOT];

type Entry<'a> = (&'a str, Vec<u8>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seal {
    pub settings: Settings,
    /// None under `nvcc = "any"`.
    pub compiler: Option<Compiler>,
}

impl Seal {
    /// The seal of the running program.
    pub fn own() -> Result<Option<Self>, SealError> {
        Self::decode(section::own())
    }

    pub fn in_program(program: &[u8]) -> Result<Option<Self>, SealError> {
        Self::decode(&program[section::range_in(program)?])
    }

    /// Turns a copy of this program into the shim that holds this seal.
    pub fn write_into(&self, program: &mut [u8]) -> Result<(), SealError> {
        let (range, mut bytes) = (section::range_in(program)?, self.encode()?);
        bytes.resize(range.len(), 0);
        program[range].copy_from_slice(&bytes);
        Ok(())
    }

    /// Without what changes no output, and so must change no cache's key.
    pub fn essence(&self) -> Self {
        Self { settings: Settings { threads: None, ..self.settings.clone() }, ..self.clone() }
    }

    pub fn decode(bytes: &[u8]) -> Result<Option<Self>, SealError> {
        section::unframe(bytes)?.map(|(format, payload)| Self::from_payload(format, &payload)).transpose()
    }

    pub fn from_payload(format: u32, payload: &[u8]) -> Result<Self, SealError> {
        let entries = match format {
            1 => format_1::entries(payload),
            FORMAT => postcard::from_bytes(payload),
            newer => return Err(SealError::TooNew(format!("format {newer}"))),
        };
        Self::from_entries(&entries.map_err(|_| SealError::Damaged)?)
    }

    pub fn encode(&self) -> Result<Vec<u8>, SealError> {
        let mut entries = self.compiler.as_ref().map(compiler_entries).unwrap_or_default();
        entries.extend(setting_entries(&self.settings));
        section::frame(FORMAT, &postcard::to_allocvec(&entries).map_err(|_| SealError::Damaged)?)
    }

    fn from_entries(entries: &[Entry]) -> Result<Self, SealError> {
        let mut settings = Settings::default();
        for (name, value) in entries {
            if !COMPILER_ENTRIES.contains(name) {
                read_setting(&mut settings, name, OsStr::from_bytes(value))?;
            }
        }
        let compiler = read_compiler(entries);
        if compiler.is_some() || settings.takes_any_nvcc() {
            Ok(Self { settings, compiler })
        } else {
            Err(SealError::Damaged)
        }
    }
}

fn compiler_entries(compiler: &Compiler) -> Vec<Entry<'static>> {
    let release = format!("{} {}", compiler.release.version, joined(&compiler.release.numbers, " "));
    let mut entries = vec![
        (COMPILER, path_bytes(&compiler.path).to_vec()),
        (IDENTITY, compiler.identity.to_string().into()),
        (RELEASE, release.into()),
    ];
    entries.extend(compiler.is_wrapper.then(|| (WRAPPER, Vec::new())));
    let Supplements { host_compiler, refuses_default_compiler, header_directory, library_roots } =
        &compiler.supplements;
    entries.extend(host_compiler.iter().map(|path| (HOST_COMPILER, path_bytes(path).to_vec())));
    entries.extend(refuses_default_compiler.then(|| (REFUSES_DEFAULT, Vec::new())));
    entries.extend(header_directory.iter().map(|path| (HEADER_DIRECTORY, path_bytes(path).to_vec())));
    entries.extend(library_roots.iter().map(|path| (LIBRARY_ROOT, path_bytes(path).to_vec())));
    entries
}

/// The settings by name. Equal settings give equal entries, however they were spelled.
pub(super) fn setting_entries(settings: &Settings) -> Vec<Entry<'static>> {
    let named = |settings: &Settings| -> Vec<_> {
        Key::ALL.iter().filter_map(|key| Some((key.name, key.get(settings)?.into_encoded_bytes()))).collect()
    };
    let mut entries = named(settings);
    for rule in &settings.rules {
        entries.push((RULE, Vec::new()));
        entries.extend(rule.files.iter().map(|glob| (FILES, glob.as_str().into())));
        entries.extend(named(&Settings { general: rule.choice.clone(), ..Settings::default() }));
    }
    entries
}

/// The checksum held, so what does not read here was written by a version that knows more.
fn read_setting(settings: &mut Settings, name: &str, value: &OsStr) -> Result<(), SealError> {
    let too_new = || SealError::TooNew(format!("the setting {}", name.escape_debug()));
    match (name, settings.rules.last_mut()) {
        (RULE, _) => settings.rules.push(Rule::default()),
        (FILES, Some(rule)) => rule.files.push(value.to_string_lossy().parse().map_err(|_| too_new())?),
        (_, Some(rule)) => {
            Key::named(name).and_then(|key| key.set_in(&mut rule.choice, value).ok()).ok_or_else(too_new)?
        }
        (_, None) => {
            Key::named(name).and_then(|key| key.set(settings, value, Path::new("")).ok()).ok_or_else(too_new)?
        }
    }
    Ok(())
}

fn read_compiler(entries: &[Entry]) -> Option<Compiler> {
    let value = |wanted| entries.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value);
    let mut release = str::from_utf8(value(RELEASE)?).ok()?.split_whitespace();
    let version = Version::parse(release.next()?)?;
    Some(Compiler {
        path: as_path(value(COMPILER)?).into(),
        is_wrapper: value(WRAPPER).is_some(),
        identity: Identity::parse(str::from_utf8(value(IDENTITY)?).ok()?)?,
        release: Release::new(version, release.map(|number| number.parse().ok()).collect::<Option<_>>()?),
        supplements: Supplements {
            host_compiler: paths_named(HOST_COMPILER, entries).next(),
            refuses_default_compiler: value(REFUSES_DEFAULT).is_some(),
            header_directory: paths_named(HEADER_DIRECTORY, entries).next(),
            library_roots: paths_named(LIBRARY_ROOT, entries).collect(),
        },
    })
}

fn paths_named(wanted: &str, entries: &[Entry]) -> impl Iterator<Item = PathBuf> {
    entries.iter().filter(move |(name, _)| *name == wanted).map(|(_, value)| as_path(value).into())
}
