//! Where each container came from: a device link, or which source.

use std::collections::{HashMap, HashSet};

use object::{
    Endian, File, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationTarget, Section, SectionIndex, SymbolKind,
};

use crate::binary::Role;
use crate::binary::error::Fault;
use crate::binary::fatbin::container::Container;
use crate::text::shown;

/// `.nvFatBinSegment` is an array of `{u32 magic, u32 version, pointer to the container, pointer}`.
const WRAPPER_SIZE: usize = 24;
const DEVICE_LINK_VERSION: u32 = 2;

/// A section and an address in it. In an object file, every section starts at 0.
type Address = (SectionIndex, u64);

/// Gives each container its role and its source, as far as the host file shows them.
pub fn described<'a>(file: &File, placed: Vec<(Address, Container<'a>)>) -> Result<Vec<Container<'a>>, Fault> {
    if placed.is_empty() {
        return Ok(Vec::new());
    }
    let links = match file.section_by_name(".nvFatBinSegment").or_else(|| file.section_by_name(".nvFatBi")) {
        Some(wrappers) => device_links(file, &wrappers)?,
        None => HashSet::new(),
    };
    let mut sources = sources(file);
    let mut containers = Vec::new();
    for (place, mut container) in placed {
        if container.role == Role::Whole && links.contains(&place.1) {
            container.role = Role::DeviceLink;
        }
        container.source = sources.remove(&place);
        containers.push(container);
    }
    Ok(containers)
}

/// Returns the addresses of the containers that nvlink made.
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
    let dynamic = if unresolved.is_empty() { None } else { file.dynamic_relocations() };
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

/// Returns the source of each container. Its local symbol `fatbinData` follows the symbol that names its file.
fn sources(file: &File) -> HashMap<Address, String> {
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

/// Returns `k.cu` for `tmpxft_00002c7f_00000000-6_k.compute_90.cudafe1.cpp`. The real extension is not recorded.
fn source_name(intermediate: &[u8]) -> Option<String> {
    let name = shown(intermediate.strip_suffix(b".cudafe1.cpp")?);
    let name = name.strip_prefix("tmpxft_").and_then(|rest| rest.splitn(3, '_').nth(2)).unwrap_or(&name);
    Some(format!("{}.cu", name.rsplit_once(".compute_").map_or(name, |(stem, _)| stem)))
}
