//! From containers to units, opening only the images that the depth asks for.

use std::collections::HashSet;

use rayon::prelude::*;

use super::error::Fault;
use super::fatbin::{self, Entry, MAGIC};
use super::mapped::Peek;
use super::payload::{Compression, Payload};
use super::unit::{RUNTIME_MARK, Role, Stored, Unit};
use super::{Depth, cubin, ptx};
use crate::arch::{Image, Kind, Version};
use crate::os::shown;

/// No stub or host-only source makes a cubin this large.
const SURELY_CODE: u64 = 32 << 10;
/// The ABI of every CUDA 13 cubin, and in CUDA 12 of sm_100 and later.
const NEW_ABI: Version = Version(1, 8);

/// A container, and what its surroundings say of it.
pub struct Found<'a> {
    pub entries: Vec<Entry<'a>>,
    /// Its place in the data that was searched.
    pub offset: usize,
    pub role: Role,
    pub source: Option<String>,
}

/// The containers of a section that holds nothing else.
pub fn back_to_back<'a>(data: &'a [u8], role: Role, peek: Peek) -> Result<Vec<Found<'a>>, Fault> {
    let (mut found, mut offset) = (Vec::new(), 0);
    while offset < data.len() {
        if peek.start_of(&data[offset..], 1)?[0] == 0 {
            offset += data[offset..].iter().take_while(|&&byte| byte == 0).count().max(1);
            continue;
        }
        let (entries, length) = fatbin::container(&data[offset..], peek)?;
        found.push(Found { entries, offset, role, source: None });
        offset += length;
    }
    Ok(found)
}

/// The containers among other data.
pub fn search(data: &[u8]) -> Result<Vec<Found<'_>>, Fault> {
    let (mut found, mut end) = (Vec::new(), 0);
    for offset in memchr::memmem::find_iter(data, &MAGIC) {
        let rest = &data[offset..];
        if offset >= end && fatbin::starts_container(rest) {
            let (entries, length) = fatbin::container(rest, Peek::default())?;
            found.push(Found { entries, offset, role: Role::Embedded, source: None });
            end = offset + length;
        }
    }
    Ok(found)
}

/// `modules` names the relocatable modules of the file, and tells whether cudadevrt is among them.
pub fn units(found: Vec<Found>, modules: &[u8], depth: Depth) -> Result<Vec<Unit>, Fault> {
    let has_runtime = memchr::memmem::find(modules, RUNTIME_MARK.as_bytes()).is_some();
    let unit = |found| unit(found, has_runtime, depth);
    match depth {
        Depth::Headers => found.into_iter().map(unit).collect(),
        // Collected first, so that of several faults the same one is always told.
        Depth::Kernels => found.into_par_iter().with_max_len(1).map(unit).collect::<Vec<_>>().into_iter().collect(),
    }
}

fn unit(Found { entries, role, source, .. }: Found, has_runtime: bool, depth: Depth) -> Result<Unit, Fault> {
    let identifier = entries.iter().map(|entry| entry.identifier.as_slice()).find(|identifier| !identifier.is_empty());
    let linked_with_lto = identifier == Some(b"lto");
    let source = identifier.filter(|_| role != Role::DeviceLink && !linked_with_lto).map(shown).or(source);
    let mut unit = Unit {
        member: None,
        source,
        role,
        linked_with_lto,
        stored: Vec::new(),
        toolkit: toolkit_from_headers(&entries),
    };

    let wanted = to_open(&entries, &unit, has_runtime, depth);
    let opened: Vec<_> = match depth {
        Depth::Headers => {
            // One image with code shows that the unit is no stub, but a link may have lost the kernels of one alone.
            let mut is_settled = false;
            let open = |(index, entry)| {
                let result = stored(entry, !is_settled && wanted.contains(&index));
                let code = result.as_ref().ok().and_then(|(stored, _)| stored.code.as_ref());
                is_settled |=
                    role != Role::DeviceLink && code.is_some_and(|code| code.has_functions || !code.kernels.is_empty());
                result
            };
            entries.iter().enumerate().map(open).collect()
        }
        Depth::Kernels => entries
            .par_iter()
            .enumerate()
            .with_max_len(1)
            .map(|(index, entry)| stored(entry, wanted.contains(&index)))
            .collect(),
    };
    // The images of a unit have mostly the same kernels, so each name is kept once.
    let mut names = HashSet::new();
    for result in opened {
        let (mut stored, toolkit) = result?;
        for name in stored.code.iter_mut().flat_map(|code| &mut code.kernels) {
            match names.get(name) {
                Some(known) => *name = std::sync::Arc::clone(known),
                None => drop(names.insert(name.clone())),
            }
        }
        if role == Role::Relocatable && stored.code.as_ref().is_some_and(|code| code.has_runtime_kernels) {
            unit.role = Role::Runtime;
        }
        unit.toolkit = unit.toolkit.max(toolkit);
        unit.stored.push(stored);
    }
    Ok(unit)
}

/// The indices of the entries worth opening. PTX is read only where no cubin can answer.
fn to_open(entries: &[Entry], unit: &Unit, has_runtime: bool, depth: Depth) -> Vec<usize> {
    let of_kind =
        |kind| (0..entries.len()).filter(move |&index| entries[index].image.kind == kind && !entries[index].is_tile_ir);
    let size = |&index: &usize| entries[index].payload.size();
    let cubins: Vec<_> = of_kind(Kind::Sass).collect();
    if cubins.is_empty() {
        return of_kind(Kind::Ptx)
            .max_by_key(size)
            .into_iter()
            .filter(|index| depth == Depth::Kernels || size(index) < SURELY_CODE)
            .collect();
    }
    let (small, large): (Vec<_>, Vec<_>) = cubins.iter().partition(|index| size(index) < SURELY_CODE);
    match depth {
        Depth::Kernels => cubins,
        Depth::Headers
            if unit.toolkit.is_none() && small.is_empty()
                || has_runtime && unit.role == Role::Relocatable && !large.is_empty() =>
        {
            large.into_iter().min_by_key(size).into_iter().collect()
        }
        Depth::Headers if large.is_empty() || unit.role == Role::DeviceLink || unit.toolkit.is_none() => small,
        Depth::Headers => Vec::new(),
    }
}

fn toolkit_from_headers(entries: &[Entry]) -> Option<u16> {
    let cubins = || entries.iter().filter(|entry| entry.image.kind == Kind::Sass);
    let from_ptx = entries
        .iter()
        .find(|entry| entry.image.kind == Kind::Ptx && !entry.is_tile_ir)
        .map(|entry| entry.version.toolkit_major());
    let is_13 = cubins().any(|entry| entry.version == NEW_ABI && entry.image.target.number < 100);
    let is_12 = cubins().any(|entry| entry.version < NEW_ABI)
        && cubins().any(|entry| entry.version == NEW_ABI || entry.payload.compression == Compression::Zstd);
    from_ptx.or(is_13.then_some(13)).or(is_12.then_some(12))
}

/// One image, and the toolkit that it names if it was opened.
fn stored(entry: &Entry, open: bool) -> Result<(Stored, Option<u16>), Fault> {
    let is_ptx = entry.image.kind == Kind::Ptx && !entry.is_tile_ir;
    let mut stored = Stored {
        image: entry.image,
        bytes: entry.bytes,
        isa: is_ptx.then_some(entry.version),
        is_zstd: entry.payload.compression == Compression::Zstd,
        code: None,
    };
    let mut toolkit = None;
    if open && is_ptx {
        stored.code = Some(ptx::read(entry.payload)?.code);
    } else if open {
        let cubin = cubin::read(entry.payload)?;
        stored.image = built_from(entry.image, cubin.virtual_number);
        (stored.code, toolkit) = (Some(cubin.code), cubin.toolkit_major);
    }
    Ok((stored, toolkit))
}

/// A cubin records its virtual architecture without a suffix.
fn built_from(image: Image, virtual_number: Option<u16>) -> Image {
    let other = virtual_number.filter(|&number| number != 0 && number != image.target.number);
    Image { from: other.map_or(image.target, crate::arch::Target::plain), ..image }
}

fn bare(image: Image, data: &[u8], isa: Option<Version>, code: super::unit::Code) -> Vec<Stored> {
    vec![Stored { image, bytes: data.len() as u64, isa, is_zstd: false, code: Some(code) }]
}

pub fn bare_cubin(data: &[u8]) -> Result<Unit, Fault> {
    let cubin = cubin::read(Payload::plain(data))?;
    let image = built_from(Image::sass(cubin.target), cubin.virtual_number);
    let role = if cubin.is_relocatable { Role::Relocatable } else { Role::Whole };
    Ok(Unit { role, toolkit: cubin.toolkit_major, stored: bare(image, data, None, cubin.code), ..Unit::default() })
}

pub fn bare_ptx(data: &[u8]) -> Result<Unit, Fault> {
    let ptx = ptx::read(Payload::plain(data))?;
    Ok(Unit { stored: bare(Image::ptx(ptx.target), data, Some(ptx.isa), ptx.code), ..Unit::default() })
}
