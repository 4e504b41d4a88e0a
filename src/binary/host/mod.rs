//! Reading a host file: an ELF or Windows program, library or object, for any processor.

pub mod dynamic;
mod launches;
mod origins;
pub mod size;
pub mod symbols;

use memchr::memmem;
use object::read::elf::{ElfFile, FileHeader};
use object::{File, Object, ObjectKind, ObjectSection, elf};

use crate::binary::Depth;
use crate::binary::device::bare;
use crate::binary::error::Fault;
use crate::binary::fatbin::container::Container;
use crate::binary::fatbin::{container, offload};
use crate::binary::input::mapped::Peek;
use crate::binary::model::unit::{Binary, Cudart, Form, Role};
use crate::text::shown;

/// This text is in cudart's table of errors, and so in every program that links cudart statically.
const CUDART_MARK: &[u8] = b"cudaErrorNoKernelImageForDevice";

pub const HIDDEN_BY_LTO: &str =
    "the host compiler's -flto hides its device code until the link; name the linked program or library instead";
const DATA_SECTIONS: [&[u8]; 5] = [b".rodata", b".data", b".lrodata", b".ldata", b".rdata"];

/// Reads the device code in a host object, library or program, and which CUDA runtime it uses.
pub fn read(data: &[u8], depth: Depth, peek: Peek) -> Result<Binary, Fault> {
    let file = File::parse(data)?;
    let mut binary = Binary {
        form: if file.kind() == ObjectKind::Relocatable { Form::Object } else { Form::Linked },
        ..Binary::default()
    };
    let (mut placed, mut modules, mut constants) = (Vec::new(), &[][..], Vec::new());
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
                constants.extend(container::between(section.data()?, &found));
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
    let found = if file.sections().next().is_none() {
        without_sections(&file, data)?
    } else {
        origins::described(&file, placed)?
    };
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
    if depth.opens_all() && launches::has_host_code(&file) {
        launches::mark_unlaunched(&mut binary.units, &constants);
    }
    binary.units.extend(constants.iter().flat_map(|data| bare::search(data)));
    let has_cudart = constants.iter().any(|data| has_text(data, CUDART_MARK));
    if has_cudart && binary.form == Form::Linked {
        binary.cudart = Some(Cudart::Static);
    }
    match &file {
        File::Elf32(elf) => read_libraries(elf, &mut binary)?,
        File::Elf64(elf) => read_libraries(elf, &mut binary)?,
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

/// Finds the containers in a file without a section table. It first checks, by the segments, that the file is whole.
fn without_sections<'a>(file: &File<'a>, data: &'a [u8]) -> Result<Vec<Container<'a>>, Fault> {
    file.segments().try_for_each(|segment| object::ObjectSegment::data(&segment).map(drop))?;
    container::search(data)
}

/// Notes the libraries that an ELF file needs, its soname and its RUNPATH.
fn read_libraries<Elf: FileHeader>(file: &ElfFile<Elf>, binary: &mut Binary) -> Result<(), Fault> {
    let table = file.elf_dynamic_table()?;
    for entry in table.iter() {
        match entry.tag {
            elf::DT_NEEDED => {
                let name = shown(table.string(entry)?);
                if name.starts_with("libcudart") {
                    binary.cudart = Some(Cudart::Shared(name.clone()));
                }
                binary.needed.push(name);
            }
            elf::DT_SONAME => binary.soname = Some(shown(table.string(entry)?)),
            elf::DT_RUNPATH | elf::DT_RPATH => {
                binary.runpaths.extend(table.string(entry)?.split(|&byte| byte == b':').map(shown))
            }
            _ => {}
        }
    }
    Ok(())
}
