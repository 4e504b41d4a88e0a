//! The ELF section that holds a seal.
//!
//! In a program that is no installed shim, it starts with [`UNSEALED`]. In an installed one it holds, in this order:
//! [`SEALED`], an XXH3 checksum of the rest, the format, the payload's length, and the payload. The numbers are
//! little-endian. A payload that would not fit is packed with zstd.

use std::borrow::Cow;
use std::ops::Range;

use object::{Object, ObjectSection};
use xxhash_rust::xxh3::xxh3_64;

const NAME: &str = ".nvcc_shim_seal";
const CAPACITY: usize = 64 << 10;
const HEADER: usize = 32;
const MAX_UNPACKED: usize = 4 << 20;
const ZSTD_MAGIC: [u8; 4] = zstd::zstd_safe::MAGICNUMBER.to_le_bytes();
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
    #[error("the settings stored in it are damaged; run nvcc-shim install again")]
    Damaged,
    #[error("it has {0}, from a newer nvcc-shim; use that version, or install again")]
    TooNew(String),
    #[error("the settings take {0} bytes when packed, and a shim holds {CAPACITY}; use fewer rules, with wider globs")]
    TooLarge(usize),
    #[error("it is not a shim; name a directory that nvcc-shim install made")]
    NoSection,
}

/// Returns the bytes of this program's own seal section.
pub fn own() -> &'static [u8] {
    // SAFETY: this reads a live reference. Being volatile, it keeps the compiler from assuming the unsealed bytes.
    unsafe { std::ptr::read_volatile::<&[u8; CAPACITY]>(&&SECTION) }
}

/// Returns where the seal section lies in a program file.
pub fn range_in(program: &[u8]) -> Result<Range<usize>, SealError> {
    let file = object::File::parse(program).map_err(|_| SealError::NoSection)?;
    let (start, size) =
        file.section_by_name(NAME).and_then(|section| section.file_range()).ok_or(SealError::NoSection)?;
    let range = start as usize..start.saturating_add(size) as usize;
    if range.end <= program.len() { Ok(range) } else { Err(SealError::Damaged) }
}

/// Puts a mark, a checksum, the format and a length before `payload`, which is compressed if it would not fit
/// otherwise.
pub fn frame(format: u32, payload: &[u8]) -> Result<Vec<u8>, SealError> {
    let mut stored = Cow::from(payload);
    if HEADER + payload.len() > CAPACITY {
        stored = zstd::bulk::compress(payload, 15).map_err(|_| SealError::TooLarge(payload.len()))?.into();
    }
    if HEADER + stored.len() > CAPACITY || payload.len() > MAX_UNPACKED {
        return Err(SealError::TooLarge(stored.len()));
    }
    let checked = [&format.to_le_bytes()[..], &(stored.len() as u32).to_le_bytes(), &stored].concat();
    Ok([&SEALED[..], &xxh3_64(&checked).to_le_bytes(), &checked].concat())
}

/// The number of the format, and the payload.
type Framed<'a> = (u32, Cow<'a, [u8]>);

/// Returns `None` for a section that holds no seal.
pub fn unframe(section: &[u8]) -> Result<Option<Framed<'_>>, SealError> {
    if section.starts_with(&UNSEALED) {
        return Ok(None);
    }
    let (format, stored) = checked_payload(section).ok_or(SealError::Damaged)?;
    if !stored.starts_with(&ZSTD_MAGIC) {
        return Ok(Some((format, stored.into())));
    }
    Ok(Some((format, zstd::bulk::decompress(stored, MAX_UNPACKED).map_err(|_| SealError::Damaged)?.into())))
}

/// Returns the format and the payload of a section, if its checksum is right.
fn checked_payload(section: &[u8]) -> Option<(u32, &[u8])> {
    let (checksum, checked) = section.strip_prefix(&SEALED)?.split_first_chunk()?;
    let (format, rest) = checked.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let payload = rest.get(..u32::from_le_bytes(*length) as usize)?;
    if xxh3_64(&checked[..8 + payload.len()]) != u64::from_le_bytes(*checksum) {
        return None;
    }
    Some((u32::from_le_bytes(*format), payload))
}
