//! The settings that an installed shim carries inside its own file.
//!
//! The section holds [`UNSEALED`], or: [`SEALED`], an XXH3 checksum of the rest, the format and the payload's length
//! as little-endian `u32`s, and the payload in postcard. Anything else is damage.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSection};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::arch::Release;
use crate::policy::Settings;
use crate::toolkit::Nvcc;

const SECTION_NAME: &str = ".nvcc_shim_seal";
const CAPACITY: usize = 64 << 10;
const FORMAT: u32 = 1;
const UNSEALED: [u8; 16] = *b"no settings here";
const SEALED: [u8; 16] = *b"NVCC-SHIM SEALED";

#[used]
#[unsafe(link_section = ".nvcc_shim_seal")]
static SECTION: [u8; CAPACITY] = {
    let mut section = [0; CAPACITY];
    section.split_at_mut(UNSEALED.len()).0.copy_from_slice(&UNSEALED);
    section
};

#[derive(Debug, thiserror::Error)]
pub enum SealError {
    #[error("its seal is damaged; run nvcc-shim install again")]
    Damaged,
    #[error("its seal has format {0}, from a newer nvcc-shim; use that version, or install again")]
    TooNew(u32),
    #[error("the settings take {0} bytes and a seal holds {CAPACITY}; use fewer rules, with wider globs")]
    TooLarge(usize),
    #[error("it is not a shim; name a directory that nvcc-shim install made")]
    NoSection,
    #[error("the toolkit changed under it: {} is gone or is not the CUDA {} compiler that it was installed with; reinstall with nvcc-shim install or run, and configure again", .0.display(), .1)]
    ToolkitChanged(PathBuf, crate::arch::Version),
}

/// What tells one nvcc file from the next. No inode: a shared file system shows each node another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    size: u64,
    seconds: i64,
    nanoseconds: i64,
}

impl Identity {
    pub fn of(path: &Path) -> io::Result<Self> {
        fs::metadata(path).map(|file| Self { size: file.len(), seconds: file.mtime(), nanoseconds: file.mtime_nsec() })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seal {
    pub settings: Settings,
    pub nvcc: OsString,
    pub nvcc_is_wrapper: bool,
    pub identity: Identity,
    pub release: Release,
}

impl Seal {
    /// The seal of the running program.
    pub fn own() -> Result<Option<Self>, SealError> {
        // SAFETY: this reads a live reference. Being volatile, it keeps the compiler from assuming the unsealed bytes.
        let section: &[u8; CAPACITY] = unsafe { std::ptr::read_volatile(&&SECTION) };
        Self::decode(section)
    }

    pub fn in_program(program: &[u8]) -> Result<Option<Self>, SealError> {
        Self::decode(&program[section_range(program)?])
    }

    pub fn decode(section: &[u8]) -> Result<Option<Self>, SealError> {
        if section.starts_with(&UNSEALED) {
            return Ok(None);
        }
        let (format, payload) = checked_payload(section).ok_or(SealError::Damaged)?;
        match format {
            FORMAT => postcard::from_bytes(payload).map(Some).map_err(|_| SealError::Damaged),
            newer => Err(SealError::TooNew(newer)),
        }
    }

    pub fn encode(&self) -> Result<Vec<u8>, SealError> {
        let payload = postcard::to_allocvec(self).map_err(|_| SealError::Damaged)?;
        let checked = [&FORMAT.to_le_bytes()[..], &(payload.len() as u32).to_le_bytes(), &payload].concat();
        let section = [&SEALED[..], &xxh3_64(&checked).to_le_bytes(), &checked].concat();
        if section.len() > CAPACITY { Err(SealError::TooLarge(section.len())) } else { Ok(section) }
    }

    /// Turns a copy of this program into the shim that holds this seal.
    pub fn write_into(&self, program: &mut [u8]) -> Result<(), SealError> {
        let mut section = self.encode()?;
        section.resize(CAPACITY, 0);
        let range = section_range(program)?;
        program[range].copy_from_slice(&section);
        Ok(())
    }

    /// The compiler, if it is still the one that was sealed.
    pub fn compiler(&self) -> Result<Nvcc, SealError> {
        let path = PathBuf::from(&self.nvcc);
        // Archives and container layers keep whole seconds only.
        let is_same = |now: Identity| now == self.identity || now == Identity { nanoseconds: 0, ..self.identity };
        match Identity::of(&path).is_ok_and(is_same) {
            true => Ok(Nvcc::known(path, self.nvcc_is_wrapper, self.release.clone())),
            false => Err(SealError::ToolkitChanged(path, self.release.version)),
        }
    }
}

fn checked_payload(section: &[u8]) -> Option<(u32, &[u8])> {
    let (checksum, checked) = section.strip_prefix(&SEALED)?.split_first_chunk()?;
    let (format, rest) = checked.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let payload = rest.get(..u32::from_le_bytes(*length) as usize)?;
    (xxh3_64(&checked[..8 + payload.len()]) == u64::from_le_bytes(*checksum))
        .then_some((u32::from_le_bytes(*format), payload))
}

fn section_range(program: &[u8]) -> Result<Range<usize>, SealError> {
    let file = object::File::parse(program).map_err(|_| SealError::NoSection)?;
    let (start, size) =
        file.section_by_name(SECTION_NAME).and_then(|section| section.file_range()).ok_or(SealError::NoSection)?;
    let range = start as usize..start.saturating_add(size) as usize;
    if range.end <= program.len() { Ok(range) } else { Err(SealError::Damaged) }
}
