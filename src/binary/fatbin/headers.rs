//! The headers of a fatbin container. All integers are little-endian.

use zerocopy::FromBytes;
use zerocopy::little_endian::{U16, U32, U64};

use crate::arch::{Driver, Image, Kind, Suffix, Target, Version};
use crate::binary::error::{Fault, corrupt};
use crate::binary::input::bytes::{record, slice};
use crate::binary::input::mapped::Peek;
use crate::binary::input::payload::{Compression, Payload};

/// The magic number, version 1, and a header of 16 bytes.
pub const MAGIC: [u8; 8] = [0x50, 0xED, 0x55, 0xBA, 1, 0, 16, 0];
const ENTRY_VERSION: u16 = 0x0101;
const MAX_IDENTIFIER: usize = 4096;
/// An entry's header, with its options and identifier, is rarely longer than this. A zstd frame's header may follow it.
const USUAL_HEADER: usize = 480;
const FRAME_HEADER: usize = 18;
const MAX_IMAGES: usize = 1024;

const PTX: u16 = 1;
const CUBIN: u16 = 2;
const LTO_IR: u16 = 8;
/// The PTX of one input, which `--relocatable-ptx` puts in what a device link makes.
const INPUTS_PTX: u16 = 0x40;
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
    /// The format's own number for the kind of entry. It tells the sorts of PTX apart.
    kind: u16,
    /// The PTX ISA, or a cubin's ABI.
    pub version: Version,
    pub identifier: Vec<u8>,
    /// The size that it takes in the file.
    pub bytes: u64,
    pub payload: Payload<'a>,
    /// `--concat` has packed it into one frame with other images.
    is_concatenated: bool,
}

impl<'a> Entry<'a> {
    /// Makes an entry for an image that lies in no container.
    pub fn bare(image: Image, version: Version, data: &'a [u8]) -> Self {
        let kind = match image.kind {
            Kind::Sass => CUBIN,
            Kind::Lto => LTO_IR,
            Kind::Ptx => PTX,
        };
        Self {
            image,
            kind,
            version,
            identifier: Vec::new(),
            bytes: data.len() as u64,
            payload: Payload::plain(data),
            is_concatenated: false,
        }
    }

    /// Returns the first driver that knows the way in which the image is stored.
    pub fn format_driver(&self) -> Option<Driver> {
        let mut driver = None;
        if self.payload.compression == Compression::Zstd {
            driver = Some(Driver::FOR_ZSTD);
        }
        if self.kind == TILE_IR {
            driver = driver.max(Some(Driver::FOR_TILE_IR));
        }
        if self.is_concatenated {
            driver = driver.max(Some(Driver::FOR_CONCATENATED));
        }
        driver
    }

    pub fn is_ptx(&self) -> bool {
        matches!(self.kind, PTX | INPUTS_PTX)
    }

    /// Returns true if this program can read the image, and the image has all of the unit's kernels.
    pub fn shows_kernels(&self) -> bool {
        matches!(self.kind, PTX | CUBIN)
    }
}

#[derive(Clone, Copy, FromBytes)]
#[repr(C)]
struct ContainerHeader {
    magic: [u8; 8],
    entries_size: U64,
}

#[derive(Clone, Copy, FromBytes)]
#[repr(C)]
struct EntryHeader {
    kind: U16,
    version: U16,
    /// In the table of a concatenated entry, the image's offset in the unpacked data.
    header_size: U32,
    payload_size: U64,
    compressed_size: U32,
    /// The offset of the [`Span`] of the options, or in a concatenated entry of its [`ConcatenatedTable`]; or 0.
    extra: U32,
    minor: U16,
    major: U16,
    architecture: U32,
    identifier: Span,
    flags: U64,
    _scrambling: U64,
    unpacked_size: U64,
}

/// Offsets count from the start of the entry.
#[derive(Clone, Copy, FromBytes)]
#[repr(C)]
struct Span {
    offset: U32,
    length: U32,
}

/// The start of the table of headers in a concatenated entry.
#[derive(Clone, Copy, FromBytes)]
#[repr(C)]
struct ConcatenatedTable {
    count: U32,
    /// The length of the table, including this start.
    length: U32,
}

/// Returns true if a container starts here. The magic number is not enough: programs that handle fatbins hold it too.
pub fn starts_container(data: &[u8]) -> bool {
    let first = record::<[U16; 2]>(data, size_of::<ContainerHeader>() as u64);
    data.starts_with(&MAGIC) && first.is_ok_and(|[_kind, version]| version.get() == ENTRY_VERSION)
}

/// Reads the container that `data` starts with. Returns its entries and its length.
pub fn container<'a>(data: &'a [u8], peek: Peek) -> Result<(Vec<Entry<'a>>, usize), Fault> {
    const HEADER: usize = size_of::<ContainerHeader>();
    let container: ContainerHeader = record(&peek.start_of(data, HEADER)?, 0)?;
    if container.magic != MAGIC {
        return Err(corrupt("a fatbin container does not start where one should"));
    }
    let mut rest = slice(data, HEADER as u64, container.entries_size.get())?;
    let length = HEADER + rest.len();
    let mut entries = Vec::new();
    while !rest.is_empty() {
        let mut start = peek.start_of(rest, USUAL_HEADER + FRAME_HEADER)?;
        let header_size = record::<EntryHeader>(&start, 0)?.header_size.get() as usize;
        if header_size > USUAL_HEADER {
            start = rest.into();
        }
        let header_bytes = slice(&start, 0, header_size as u64)?;
        let header: EntryHeader = record(header_bytes, 0)?;
        let stored = slice(rest, header_size as u64, header.payload_size.get())?;
        let payload = header.payload(stored, &start[header_size..])?;
        match header.kind.get() {
            CONCATENATED => entries.extend(header.concatenated(header_bytes, payload, stored.len() as u64)?),
            _ => entries.push(header.entry(header_bytes, payload, stored.len() as u64)?),
        }
        if entries.len() > MAX_IMAGES {
            return Err(Fault::Limit(format!("a fatbin container has more than {MAX_IMAGES} images")));
        }
        rest = &rest[header_size + stored.len()..];
    }
    Ok((entries, length))
}

impl EntryHeader {
    /// Pairs an image's stored bytes with the compression that this header names. `start` holds the first bytes of
    /// `stored`, already read.
    fn payload<'a>(&self, stored: &'a [u8], start: &[u8]) -> Result<Payload<'a>, Fault> {
        let compression = match self.flags.get() & (SCRAMBLED | UNKNOWN_COMPRESSION | LZ4 | ZSTD) {
            // Only LTO IR is scrambled, and it is never opened.
            0 | SCRAMBLED.. => return Ok(Payload::plain(stored)),
            LZ4 => Compression::Lz4,
            ZSTD => Compression::Zstd,
            other => return Err(Fault::Unknown(format!("it has an image with compression flags {other:#x}"))),
        };
        let compressed = slice(stored, 0, self.compressed_size.get().into())?;
        Payload::compressed(compressed, start, compression, self.unpacked_size.get())
    }

    /// Describes the image that this header stands before. `own` is the header's own bytes, and `bytes` is what the
    /// image takes in the file.
    fn entry<'a>(&self, own: &[u8], payload: Payload<'a>, bytes: u64) -> Result<Entry<'a>, Fault> {
        let kind = match self.kind.get() {
            PTX | INPUTS_PTX | TILE_IR => Kind::Ptx,
            CUBIN => Kind::Sass,
            LTO_IR => Kind::Lto,
            other => return Err(Fault::Unknown(format!("it has a fatbin entry of unknown kind {other:#x}"))),
        };
        let suffix = match self.flags.get() {
            flags if flags & SPECIFIC != 0 => Suffix::Specific,
            flags if flags & FAMILY != 0 => Suffix::Family,
            _ => Suffix::Plain,
        };
        let architecture @ 10..=9999 = self.architecture.get() else {
            return Err(corrupt("an image has no architecture"));
        };
        let identifier =
            slice(own, self.identifier.offset.get().into(), self.identifier.length.get().into())?.trim_ascii();
        Ok(Entry {
            image: Image::new(kind, Target { number: architecture as u16, suffix }),
            kind: self.kind.get(),
            version: Version(self.major.get(), self.minor.get()),
            identifier: identifier[..identifier.len().min(MAX_IDENTIFIER)].to_vec(),
            bytes,
            payload,
            is_concatenated: false,
        })
    }

    /// Reads an entry that has several images in one compressed frame, and a table of their headers.
    fn concatenated<'a>(&self, own: &[u8], whole: Payload<'a>, bytes: u64) -> Result<Vec<Entry<'a>>, Fault> {
        let table: ConcatenatedTable = record(own, self.extra.get().into())?;
        let headers = slice(own, self.extra.get().into(), table.length.get().into())?;
        let mut rest = headers.get(size_of::<ConcatenatedTable>()..).unwrap_or_default();
        let mut entries = Vec::new();
        for _ in 0..table.count.get().min(MAX_IMAGES as u32 + 1) {
            let header: Self = record(rest, 0)?;
            let part = whole.part(header.header_size.get().into(), header.payload_size.get())?;
            // The images share the compressed bytes in proportion to their sizes.
            let share = u128::from(bytes) * u128::from(part.size()) / u128::from(whole.size().max(1));
            entries.push(Entry { is_concatenated: true, ..header.entry(rest, part, share as u64)? });
            rest = rest.get(header.length_in_table(rest)? as usize..).unwrap_or_default();
        }
        if rest.is_empty() { Ok(entries) } else { Err(corrupt("a concatenated entry has more headers than it counts")) }
    }

    /// Returns the length of a header in a table. No field holds it: the header ends behind its identifier and its options.
    fn length_in_table(&self, own: &[u8]) -> Result<u64, Fault> {
        let options_end = match self.extra.get() {
            0 => 0,
            offset => record::<Span>(own, offset.into())?.end(),
        };
        Ok((size_of::<Self>() as u64).max(self.identifier.end()).max(options_end).next_multiple_of(8))
    }
}

impl Span {
    /// Returns the offset behind the text and its NUL.
    fn end(self) -> u64 {
        u64::from(self.offset.get()) + u64::from(self.length.get()) + 1
    }
}
