//! The containers in a host ELF file, of any architecture, and what the file says about them.

use std::collections::{HashMap, HashSet};

use object::read::elf::{ElfFile, FileHeader};
use object::{
    Endian, File, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationTarget, Section, SectionIndex, SymbolKind,
    elf,
};

use super::Depth;
use super::container::{self, Found};
use super::error::Fault;
use super::mapped::Peek;
use super::unit::{Binary, Cudart, Form, Role};
use crate::os::shown;

/// `.nvFatBinSegment` is an array of `{u32 magic, u32 version, pointer to the container, pointer}`.
const WRAPPER_SIZE: usize = 24;
const DEVICE_LINK_VERSION: u32 = 2;
/// In cudart's table of errors, and so in every program that links it statically.
const CUDART_MARK: &[u8] = b"cudaErrorNoKernelImageForDevice";

/// A section and an address in it. In an object file, every section starts at 0.
type Place = (SectionIndex, u64);

pub fn read(data: &[u8], depth: Depth, peek: Peek) -> Result<Binary, Fault> {
    let file = File::parse(data)?;
    let mut binary = Binary {
        form: if file.kind() == ObjectKind::Relocatable { Form::Object } else { Form::Linked },
        ..Binary::default()
    };
    let (mut placed, mut modules, mut has_cudart) = (Vec::new(), &[][..], false);
    for section in file.sections() {
        let found = match section.name_bytes()? {
            b".nv_fatbin" => container::back_to_back(section.data()?, Role::Whole, peek)?,
            b"__nv_relfatbin" => container::back_to_back(section.data()?, Role::Relocatable, peek)?,
            b"__nv_module_id" => {
                modules = section.data()?;
                continue;
            }
            name if [&b".rodata"[..], b".data", b".lrodata", b".ldata"]
                .iter()
                .any(|prefix| name.starts_with(prefix)) =>
            {
                has_cudart = has_cudart || memchr::memmem::find(section.data()?, CUDART_MARK).is_some();
                container::search(section.data()?)?
            }
            _ => continue,
        };
        placed.extend(
            found
                .into_iter()
                .map(|found| ((section.index(), section.address().wrapping_add(found.offset as u64)), found)),
        );
    }
    let found =
        if file.sections().next().is_none() { without_sections(&file, data)? } else { described(&file, placed)? };
    binary.units = container::units(found, modules, depth)?;
    binary.cudart = (has_cudart && binary.form == Form::Linked).then_some(Cudart::Static);
    match &file {
        File::Elf32(elf) => read_dynamic(elf, &mut binary)?,
        File::Elf64(elf) => read_dynamic(elf, &mut binary)?,
        _ => {}
    }
    Ok(binary)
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
