//! The containers in a host file, ELF or Windows and of any architecture, and what the file says about them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use memchr::memmem;
use object::read::elf::{ElfFile, FileHeader};
use object::{
    Endian, File, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationTarget, Section, SectionIndex, SymbolKind,
    elf,
};

use super::container::{self, Found};
use super::error::Fault;
use super::mapped::Peek;
use super::unit::{Binary, Cudart, Form, Role};
use super::{Depth, Unit, bare, offload};
use crate::os::shown;

/// `.nvFatBinSegment` is an array of `{u32 magic, u32 version, pointer to the container, pointer}`.
const WRAPPER_SIZE: usize = 24;
const DEVICE_LINK_VERSION: u32 = 2;
/// In cudart's table of errors, and so in every program that links it statically.
const CUDART_MARK: &[u8] = b"cudaErrorNoKernelImageForDevice";

pub const HIDDEN_BY_LTO: &str =
    "the host compiler's -flto hides its device code until the link; name the linked program or library instead";
const DATA_SECTIONS: [&[u8]; 5] = [b".rodata", b".data", b".lrodata", b".ldata", b".rdata"];

/// A section and an address in it. In an object file, every section starts at 0.
type Place = (SectionIndex, u64);

pub fn read(data: &[u8], depth: Depth, peek: Peek) -> Result<Binary, Fault> {
    let file = File::parse(data)?;
    let mut binary = Binary {
        form: if file.kind() == ObjectKind::Relocatable { Form::Object } else { Form::Linked },
        ..Binary::default()
    };
    let (mut placed, mut modules, mut constants, mut bare) = (Vec::new(), &[][..], Vec::new(), Vec::new());
    let mut has_host_lto = false;
    for section in file.sections() {
        // A Windows program keeps eight letters of each name.
        let found = match section.name_bytes()? {
            b"__nv_relfatbin" | b"__nv_rel" => container::back_to_back(section.data()?, Role::Relocatable, peek)?,
            b"__nv_module_id" | b"__nv_mod" => {
                modules = section.data()?;
                continue;
            }
            _ if depth == Depth::LinkInputs => continue,
            b".nv_fatbin" | b".nv_fatb" => container::back_to_back(section.data()?, Role::Whole, peek)?,
            b".llvm.offloading" => offload::containers(section.data()?)?,
            name if DATA_SECTIONS.iter().any(|prefix| name.starts_with(prefix)) => {
                let found = container::search(section.data()?)?;
                bare.extend(bare::search(section.data()?, &found));
                constants.extend(between(section.data()?, &found));
                found
            }
            name => {
                has_host_lto |= name.starts_with(b".gnu.lto_");
                continue;
            }
        };
        placed.extend(
            found
                .into_iter()
                .map(|found| ((section.index(), section.address().wrapping_add(found.offset as u64)), found)),
        );
    }
    let found =
        if file.sections().next().is_none() { without_sections(&file, data)? } else { described(&file, placed)? };
    if has_host_lto && found.is_empty() && registers_device_code(data) {
        return Err(Fault::Hidden(HIDDEN_BY_LTO));
    }
    binary.units = container::units(found, modules, depth)?;
    if binary.units.iter().any(|unit| unit.stored.is_empty())
        && !has_text(data, b"__cudaRegisterFunction")
        && binary.form == Form::Object
    {
        // nvprune also empties the container of a host-only source.
        binary.units.retain(|unit| !unit.stored.is_empty());
    }
    if depth.opens_all() && has_host_code(&file) {
        mark_unlaunched(&mut binary.units, &constants);
    }
    binary.units.extend(bare);
    let has_cudart = constants.iter().any(|data| has_text(data, CUDART_MARK));
    binary.cudart = (has_cudart && binary.form == Form::Linked).then_some(Cudart::Static);
    match &file {
        File::Elf32(elf) => read_dynamic(elf, &mut binary)?,
        File::Elf64(elf) => read_dynamic(elf, &mut binary)?,
        _ => {}
    }
    Ok(binary)
}

fn has_text(data: &[u8], text: &[u8]) -> bool {
    memmem::find(data, text).is_some()
}

pub fn registers_device_code(data: &[u8]) -> bool {
    has_text(data, b"__cudaRegisterFatBinary") || has_text(data, b"__cudaRegisterLinkedBinary")
}

/// The parts of a section that lie outside its containers.
fn between<'a>(data: &'a [u8], containers: &[Found]) -> Vec<&'a [u8]> {
    let starts = [0].into_iter().chain(containers.iter().map(|found| found.offset + found.bytes.len()));
    let ends = containers.iter().map(|found| found.offset).chain([data.len()]);
    starts.zip(ends).map(|(start, end)| &data[start..end]).collect()
}

/// The object of a device link has none: it is that of its inputs which names the kernels.
fn has_host_code(file: &File) -> bool {
    file.kind() != ObjectKind::Relocatable || file.symbol_by_name("__cudaRegisterFunction").is_some()
}

/// The host code registers each kernel that it can launch by its name, which is among its constants.
fn mark_unlaunched(units: &mut [Unit], constants: &[&[u8]]) {
    for unit in units.iter_mut().filter(|unit| unit.role != Role::Embedded) {
        let mut counts: HashMap<&Arc<str>, usize> = HashMap::new();
        unit.opened().flat_map(|code| &code.kernels).for_each(|kernel| *counts.entry(&kernel.name).or_default() += 1);
        let images = unit.opened().count();
        // The linker may store a C name as the end of another string, so those are taken as launched.
        let uneven = counts.into_iter().filter(|&(name, count)| count < images && name.starts_with("_Z"));
        unit.unlaunched = uneven.map(|(name, _)| Arc::clone(name)).collect();
    }
    let mut unseen: HashSet<Arc<str>> = units.iter().flat_map(|unit| unit.unlaunched.iter().cloned()).collect();
    for data in constants.iter().filter(|_| units.iter().any(|unit| !unit.unlaunched.is_empty())) {
        let mut end = 0;
        for start in memmem::find_iter(data, b"_Z") {
            if start >= end {
                end = memchr::memchr(0, &data[start..]).map_or(data.len(), |length| start + length);
                unseen.remove(str::from_utf8(&data[start..end]).unwrap_or_default());
            }
        }
    }
    units.iter_mut().for_each(|unit| unit.unlaunched.retain(|name| unseen.contains(name)));
}

/// With no section table to be cut off, only the segments show that the file is whole.
fn without_sections<'a>(file: &File<'a>, data: &'a [u8]) -> Result<Vec<Found<'a>>, Fault> {
    file.segments().try_for_each(|segment| object::ObjectSegment::data(&segment).map(drop))?;
    container::search(data)
}

fn described<'a>(file: &File, placed: Vec<(Place, Found<'a>)>) -> Result<Vec<Found<'a>>, Fault> {
    if placed.is_empty() {
        return Ok(Vec::new());
    }
    let links = file
        .section_by_name(".nvFatBinSegment")
        .or_else(|| file.section_by_name(".nvFatBi"))
        .map(|wrappers| device_links(file, &wrappers))
        .transpose()?
        .unwrap_or_default();
    let mut sources = sources(file);
    let describe = |(place, found): (Place, Found<'a>)| {
        let role = if found.role == Role::Whole && links.contains(&place.1) { Role::DeviceLink } else { found.role };
        Found { role, source: sources.remove(&place), ..found }
    };
    Ok(placed.into_iter().map(describe).collect())
}

/// The addresses of the containers that nvlink made.
fn device_links(file: &File, wrappers: &Section) -> Result<HashSet<u64>, Fault> {
    let endian = file.endianness();
    let (mut addresses, mut unresolved) = (HashSet::new(), HashSet::new());
    for (index, wrapper) in wrappers.data()?.as_chunks::<WRAPPER_SIZE>().0.iter().enumerate() {
        let (words, pointers) = (wrapper.as_chunks::<4>().0, wrapper.as_chunks::<8>().0);
        if endian.read_u32(words[1]) == DEVICE_LINK_VERSION {
            match endian.read_u64(pointers[1]) {
                0 => unresolved.insert(wrappers.address().wrapping_add((index * WRAPPER_SIZE + 8) as u64)),
                address => addresses.insert(address),
            };
        }
    }
    // An object file, and some linkers' output, leave the pointer to a relocation.
    let dynamic = (!unresolved.is_empty()).then(|| file.dynamic_relocations()).flatten();
    for (_, relocation) in
        wrappers.relocations().chain(dynamic.into_iter().flatten()).filter(|(at, _)| unresolved.contains(at))
    {
        let base = match relocation.target() {
            RelocationTarget::Symbol(index) if file.kind() == ObjectKind::Relocatable => {
                file.symbol_by_index(index)?.address()
            }
            _ => 0,
        };
        addresses.insert(base.wrapping_add_signed(relocation.addend()));
    }
    Ok(addresses)
}

/// Each container has a local symbol `fatbinData`, listed behind the name of the file that it came from.
fn sources(file: &File) -> HashMap<Place, String> {
    let (mut sources, mut current) = (HashMap::new(), None);
    for symbol in file.symbols().take_while(ObjectSymbol::is_local) {
        match symbol.kind() {
            SymbolKind::File => current = symbol.name_bytes().ok().and_then(source_name),
            _ if current.is_some() && symbol.name_bytes() == Ok(b"fatbinData") => {
                sources.extend(symbol.section_index().map(|section| (section, symbol.address())).zip(current.clone()));
            }
            _ => {}
        }
    }
    sources
}

/// `tmpxft_00002c7f_00000000-6_k.compute_90.cudafe1.cpp` comes from `k.cu`, though the extension is not recorded.
fn source_name(intermediate: &[u8]) -> Option<String> {
    let name = shown(intermediate.strip_suffix(b".cudafe1.cpp")?);
    let name = name.strip_prefix("tmpxft_").and_then(|rest| rest.splitn(3, '_').nth(2)).unwrap_or(&name);
    Some(format!("{}.cu", name.rsplit_once(".compute_").map_or(name, |(stem, _)| stem)))
}

fn read_dynamic<Elf: FileHeader>(file: &ElfFile<Elf>, binary: &mut Binary) -> Result<(), Fault> {
    let table = file.elf_dynamic_table()?;
    for entry in table.iter() {
        match entry.tag {
            elf::DT_NEEDED if table.string(entry)?.starts_with(b"libcudart") => {
                binary.cudart = Some(Cudart::Shared(shown(table.string(entry)?)))
            }
            elf::DT_RUNPATH | elf::DT_RPATH => {
                binary.runpaths.extend(table.string(entry)?.split(|&byte| byte == b':').map(shown))
            }
            _ => {}
        }
    }
    Ok(())
}
