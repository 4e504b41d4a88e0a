//! The headers of a fatbin container. All integers are little-endian.

use super::error::{Fault, corrupt};
use super::mapped::Peek;
use super::payload::{Compression, Payload};
use crate::arch::{Image, Kind, Suffix, Target, Version};

/// The magic number, version 1, and a header of 16 bytes.
pub const MAGIC: [u8; 8] = [0x50, 0xED, 0x55, 0xBA, 1, 0, 16, 0];
const CONTAINER_HEADER: usize = 16;
const ENTRY_HEADER: usize = 64;
/// An entry header with its options and identifier, and the zstd frame header behind it.
const USUAL_HEADER: usize = 480;
const FRAME_HEADER: usize = 18;
const MAX_IMAGES: usize = 1024;

const PTX: u16 = 1;
const CUBIN: u16 = 2;
const LTO_IR: u16 = 8;
const TILE_IR: u16 = 0x80;
const CONCATENATED: u16 = 0x100;

const UNKNOWN_COMPRESSION: u64 = 0x1000;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const SCRAMBLED: u64 = 0x1_0000;
const SPECIFIC: u64 = 0x10_0000;
const FAMILY: u64 = 0x20_0000;

pub struct Entry<'a> {
    pub image: Image,
    pub is_tile_ir: bool,
    /// The PTX ISA, or a cubin's ABI.
    pub version: Version,
    pub identifier: Vec<u8>,
    /// What it takes in the file.
    pub bytes: u64,
    pub payload: Payload<'a>,
}

/// Reads the container that `data` starts with. Returns its entries and its length.
pub fn container<'a>(data: &'a [u8], peek: Peek) -> Result<(Vec<Entry<'a>>, usize), Fault> {
    let start = peek.start_of(data, CONTAINER_HEADER)?;
    if !start.starts_with(&MAGIC) {
        return Err(corrupt("a fatbin container does not start where one should"));
    }
    let mut rest = slice(data, CONTAINER_HEADER as u64, number::<8>(&start, 8)?)?;
    let length = CONTAINER_HEADER + rest.len();
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let mut start = peek.start_of(rest, USUAL_HEADER + FRAME_HEADER)?;
        let header_size = number::<4>(&start, 4)?;
        if header_size > USUAL_HEADER as u64 {
            start = rest.into();
        }
        let header = Header(slice(&start, 0, header_size)?);
        let stored = slice(rest, header_size, header.payload_size()?)?;
        let payload = header.payload(stored, &start[header.0.len()..])?;
        match header.kind()? {
            CONCATENATED => concatenated(&header, payload, stored.len() as u64, &mut entries)?,
            _ => entries.push(header.entry(payload, stored.len() as u64)?),
        }
        if entries.len() > MAX_IMAGES {
            return Err(Fault::Limit(format!("a fatbin container has more than {MAX_IMAGES} images")));
        }
        rest = &rest[header.0.len() + stored.len()..];
    }
    Ok((entries, length))
}

/// Several images in one compressed frame, with a table of their headers.
fn concatenated<'a>(outer: &Header, whole: Payload<'a>, bytes: u64, entries: &mut Vec<Entry<'a>>) -> Result<(), Fault> {
    let pair = number::<4>(outer.0, 20)?;
    // The length counts the pair itself.
    let mut table = slice(outer.0, pair + 8, number::<4>(outer.0, pair + 4)?.saturating_sub(8))?;
    for _ in 0..number::<4>(outer.0, pair)?.min(MAX_IMAGES as u64 + 1) {
        let header = Header(table);
        let size = header.payload_size()?;
        // The images share the compressed bytes in proportion to their sizes.
        let part = whole.part(number::<4>(table, 4)?, size)?;
        entries
            .push(header.entry(part, (u128::from(bytes) * u128::from(size) / u128::from(whole.size().max(1))) as u64)?);
        table = table.get(header.length_in_table()? as usize..).unwrap_or_default();
    }
    if table.is_empty() { Ok(()) } else { Err(corrupt("a concatenated entry has more headers than it counts")) }
}

struct Header<'a>(&'a [u8]);

impl Header<'_> {
    fn kind(&self) -> Result<u16, Fault> {
        slice(self.0, 0, ENTRY_HEADER as u64)?;
        Ok(number::<2>(self.0, 0)? as u16)
    }

    fn payload_size(&self) -> Result<u64, Fault> {
        number::<8>(self.0, 8)
    }

    /// `start` holds the first bytes of `stored`, already read.
    fn payload<'a>(&self, stored: &'a [u8], start: &[u8]) -> Result<Payload<'a>, Fault> {
        let flags = number::<8>(self.0, 40)?;
        let compression = match flags & (SCRAMBLED | UNKNOWN_COMPRESSION | LZ4 | ZSTD) {
            // Only LTO IR is scrambled, and it is never opened.
            0 | SCRAMBLED.. => return Ok(Payload::plain(stored)),
            LZ4 => Compression::Lz4,
            ZSTD => Compression::Zstd,
            other => return Err(Fault::Unknown(format!("it has an image with compression flags {other:#x}"))),
        };
        Payload::compressed(slice(stored, 0, number::<4>(self.0, 16)?)?, start, compression, number::<8>(self.0, 56)?)
    }

    fn entry<'a>(&self, payload: Payload<'a>, bytes: u64) -> Result<Entry<'a>, Fault> {
        let kind = match self.kind()? {
            PTX | TILE_IR => Kind::Ptx,
            CUBIN => Kind::Sass,
            LTO_IR => Kind::Lto,
            other => return Err(Fault::Unknown(format!("it has a fatbin entry of unknown kind {other:#x}"))),
        };
        let suffix = match number::<8>(self.0, 40)? {
            flags if flags & SPECIFIC != 0 => Suffix::Specific,
            flags if flags & FAMILY != 0 => Suffix::Family,
            _ => Suffix::Plain,
        };
        let architecture @ 10..=9999 = number::<4>(self.0, 28)? else {
            return Err(corrupt("an image has no architecture"));
        };
        Ok(Entry {
            image: Image::new(kind, Target { number: architecture as u16, suffix }),
            is_tile_ir: self.kind()? == TILE_IR,
            version: Version(number::<2>(self.0, 26)? as u16, number::<2>(self.0, 24)? as u16),
            identifier: slice(self.0, number::<4>(self.0, 32)?, number::<4>(self.0, 36)?)?
                .trim_ascii()
                .iter()
                .take(4096)
                .copied()
                .collect(),
            bytes,
            payload,
        })
    }

    /// In a table a header has no length field; it ends behind its identifier and its options.
    fn length_in_table(&self) -> Result<u64, Fault> {
        let end_of = |pair: u64| Ok::<_, Fault>(number::<4>(self.0, pair)? + number::<4>(self.0, pair + 4)? + 1);
        let options_end = match number::<4>(self.0, 20)? {
            0 => 0,
            pair => end_of(pair)?,
        };
        Ok((ENTRY_HEADER as u64).max(end_of(32)?).max(options_end).next_multiple_of(8))
    }
}

pub fn slice(data: &[u8], offset: u64, length: u64) -> Result<&[u8], Fault> {
    object::ReadRef::read_bytes_at(data, offset, length)
        .map_err(|()| corrupt("a size or offset points past the end of its data"))
}

pub fn number<const BYTES: usize>(data: &[u8], offset: u64) -> Result<u64, Fault> {
    let mut bytes = [0; 8];
    bytes[..BYTES].copy_from_slice(slice(data, offset, BYTES as u64)?);
    Ok(u64::from_le_bytes(bytes))
}
