//! The `.llvm.offloading` section, in which clang's new offload driver keeps device code until the link.

use zerocopy::FromBytes;
use zerocopy::little_endian::{U16, U32, U64};

use super::container::Container;
use super::headers;
use super::headers::Entry;
use crate::arch::{Image, Kind, Version};
use crate::binary::Role;
use crate::binary::device::{cubin, ptx};
use crate::binary::error::{Fault, corrupt};
use crate::binary::input::bytes::{record, slice};
use crate::binary::input::mapped::Peek;
use crate::binary::input::payload::Payload;

const MAGIC: [u8; 4] = [0x10, 0xff, 0x10, 0xad];
const MAX_IMAGES: u64 = 1024;
const MAX_STRINGS: u64 = 64;

/// Offsets count from the start of this header.
#[derive(FromBytes)]
#[repr(C)]
struct Header {
    magic: [u8; 4],
    version: U32,
    size: U64,
    entry_offset: U64,
    /// In version 1, the size of the one entry.
    entry_count: U64,
}

#[derive(FromBytes)]
#[repr(C)]
struct ImageEntry {
    _image_kind: U16,
    _offload_kind: U16,
    _flags: U32,
    strings_offset: U64,
    string_count: U64,
    image_offset: U64,
    image_size: U64,
}

/// Reads the section, which has one record for each target. If a target comes again, the next source has begun.
pub fn containers(section: &[u8]) -> Result<Vec<Container<'_>>, Fault> {
    let (mut found, mut offset) = (Vec::<Container>::new(), 0);
    while let Some(padding) = section[offset..].iter().position(|&byte| byte != 0) {
        offset += padding;
        let header: Header = record(section, offset as u64)?;
        if header.magic != MAGIC || header.size.get() < size_of::<Header>() as u64 {
            return Err(corrupt("an offload record does not start where one should"));
        }
        // Version 2 may have several images in a record, and gives each value a length.
        let (count, string_size) = match header.version.get() {
            1 => (1, 16),
            2 => (header.entry_count.get().min(MAX_IMAGES), 24),
            other => return Err(Fault::Unknown(format!("it has a clang offload record of version {other}"))),
        };
        let bytes = slice(section, offset as u64, header.size.get())?;
        for index in 0..count {
            let at = header.entry_offset.get().saturating_add(index * size_of::<ImageEntry>() as u64);
            let entries = entries(bytes, &record(bytes, at)?, string_size)?;
            match found.last_mut() {
                Some(unit) if !share_an_image(&unit.entries, &entries) => unit.entries.extend(entries),
                _ if entries.is_empty() => {}
                _ => found.push(Container { entries, bytes, offset, role: Role::Relocatable, source: None }),
            }
        }
        offset += bytes.len();
    }
    Ok(found)
}

fn share_an_image(one: &[Entry], other: &[Entry]) -> bool {
    one.iter().any(|entry| other.iter().any(|other| other.image == entry.image))
}

fn text_at(bytes: &[u8], offset: U64) -> Option<&[u8]> {
    bytes.get(offset.get() as usize..)?.split(|&byte| byte == 0).next()
}

/// Returns the images of one entry. There are none if it is for another vendor's GPU.
fn entries<'a>(bytes: &'a [u8], entry: &ImageEntry, string_size: u64) -> Result<Vec<Entry<'a>>, Fault> {
    let mut image = None;
    for index in 0..entry.string_count.get().min(MAX_STRINGS) {
        let [key, value] = record::<[U64; 2]>(bytes, entry.strings_offset.get().saturating_add(string_size * index))?;
        if text_at(bytes, key) == Some(b"arch") {
            image = text_at(bytes, value).and_then(Image::parse);
        }
    }
    let Some(image) = image else { return Ok(Vec::new()) };
    let data = slice(bytes, entry.image_offset.get(), entry.image_size.get())?;
    let payload = Payload::plain(data);
    let (kind, version) = match data {
        _ if headers::starts_container(data) => return Ok(headers::container(data, Peek::default())?.0),
        _ if cubin::is_cubin(data) => (Kind::Sass, Version::default()),
        [b'B', b'C', ..] => (Kind::Lto, Version::default()),
        _ => (Kind::Ptx, ptx::read(payload)?.isa),
    };
    Ok(vec![Entry::bare(image.as_kind(kind), version, data)])
}
