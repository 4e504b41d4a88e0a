//! Cubins and PTX with no container around them: as files of their own, or in a program's data.

use memchr::memmem;
use xxhash_rust::xxh3::xxh3_64;

use super::cubin::built_from;
use super::{cubin, ptx};
use crate::arch::{Image, Version};
use crate::binary::error::Fault;
use crate::binary::input::bytes::slice;
use crate::binary::input::payload::Payload;
use crate::binary::{Code, Role, StoredImage, Unit};

const PTX_MARK: &[u8] = b".target sm_";
/// The `.version` line that starts a PTX text is at most this many bytes before the mark.
const PTX_PREAMBLE: usize = 256;

/// Returns a unit whose only image is all of `data`.
fn unit(image: Image, data: &[u8], isa: Option<Version>, code: Code) -> Unit {
    let stored = StoredImage { image, bytes: data.len() as u64, isa, format_driver: None, code: Some(code) };
    Unit { stored: vec![stored], digest: Some(xxh3_64(data)), ..Unit::default() }
}

/// Reads a cubin that lies in no fatbin, as a unit with one image.
pub fn cubin(data: &[u8]) -> Result<Unit, Fault> {
    let cubin = cubin::read(Payload::plain(data))?;
    let image = built_from(Image::sass(cubin.target), cubin.virtual_number);
    let role = if cubin.is_relocatable { Role::Relocatable } else { Role::Whole };
    Ok(Unit {
        role,
        toolkit: cubin.toolkit_major,
        toolkit_minor: cubin.toolkit_minor,
        ..unit(image, data, None, cubin.code)
    })
}

/// Reads a PTX text that lies in no fatbin, as a unit with one image.
pub fn ptx(data: &[u8]) -> Result<Unit, Fault> {
    let ptx = ptx::read(Payload::plain(data))?;
    Ok(unit(Image::ptx(ptx.target), data, Some(ptx.isa), ptx.code))
}

/// Finds the cubins and PTX texts with kernels in data that holds no container. It skips what does not parse, which is a
/// compiler's template or a chance match.
pub fn search(data: &[u8]) -> Vec<Unit> {
    let mut units = Vec::new();
    search_cubins(data, &mut units);
    units.retain(|unit| unit.kernel().is_some());
    units.into_iter().map(|unit| Unit { role: Role::Bare, ..unit }).collect()
}

/// Finds cubins, and PTX between them. PTX inside a cubin is only that cubin's line information.
fn search_cubins(data: &[u8], units: &mut Vec<Unit>) {
    let mut end = 0;
    for offset in memmem::find_iter(data, &object::elf::ELFMAG) {
        let rest = &data[offset..];
        if offset >= end
            && cubin::is_cubin(rest)
            && let Some(bytes) = cubin::length(rest).and_then(|length| slice(rest, 0, length).ok())
        {
            search_ptx(&data[end..offset], units);
            units.extend(cubin(bytes).ok());
            end = offset + bytes.len();
        }
    }
    search_ptx(&data[end..], units);
}

/// Adds a unit for each PTX text that is embedded in `data`.
fn search_ptx(data: &[u8], units: &mut Vec<Unit>) {
    let mut end = 0;
    for mark in memmem::find_iter(data, PTX_MARK) {
        let earliest = mark.saturating_sub(PTX_PREAMBLE).max(end);
        if let Some(version) = data.get(earliest..mark).and_then(|before| memmem::rfind(before, b".version ")) {
            end = mark
                + data[mark..].iter().take_while(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()).count();
            units.extend(ptx(&data[earliest + version..end]).ok());
        }
    }
}
