//! The seal: the settings that an installed shim carries inside its own file.
//!
//! The payload of format 2 is a list of names and values in postcard. It has each setting as a user would write it, so a
//! new setting needs no new format.

mod entries;
mod format_1;
mod section;
#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

pub use entries::{setting_entries, supplement_entries};
pub use section::SealError;

use self::entries::{COMPILER_ENTRIES, SealEntry, compiler_entries, read_compiler, read_setting};
use super::SealedCompiler;
use crate::settings::Settings;

const FORMAT: u32 = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seal {
    pub settings: Settings,
    /// This is `None` under `nvcc = "any"`.
    pub compiler: Option<SealedCompiler>,
}

impl Seal {
    /// Returns the seal of the running program, or `None` if it is not an installed shim.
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

    /// Returns the seal without its `threads` setting. That changes no output, and so must not change a cache's key.
    pub fn without_threads(&self) -> Self {
        Self { settings: Settings { threads: None, ..self.settings.clone() }, ..self.clone() }
    }

    pub fn decode(bytes: &[u8]) -> Result<Option<Self>, SealError> {
        section::unframe(bytes)?.map(|(format, payload)| Self::from_payload(format, &payload)).transpose()
    }

    /// Reads a seal of any format up to today's.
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

    /// Builds a seal from its named entries. It must name a compiler, unless its settings take any nvcc.
    fn from_entries(entries: &[SealEntry]) -> Result<Self, SealError> {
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
