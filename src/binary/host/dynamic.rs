//! Reading the dynamic symbols of an ELF file, and the libraries that it needs.

use std::fs::File;
use std::path::Path;

use object::read::elf::{FileHeader, ProgramHeader, SectionTable, Sym};
use object::{Endianness, FileKind, elf};

use crate::binary::BinaryError;
use crate::binary::error::{Fault, corrupt};
use crate::binary::input::mapped::Mapped;
use crate::binary::model::dynamic::{Dynamic, Export, Import, LoadRole, NeededVersion, SearchPath, Symbols};
use crate::text::shown;

/// Names may overlap in their table, but in no real file do they add up to more than this many times its size.
const MAX_OVERLAP: usize = 4;

/// Returns `None` if the file is no ELF program or shared library.
pub fn read_dynamic_file(path: &Path) -> Result<Option<Dynamic>, BinaryError> {
    let read = || Mapped::with(File::open(path)?, |data, _| read_dynamic(data));
    read().map_err(|fault| BinaryError::new(path.to_owned().into(), fault))
}

pub fn read_dynamic(data: &[u8]) -> Result<Option<Dynamic>, Fault> {
    match FileKind::parse(data) {
        Ok(FileKind::Elf32) => read::<elf::FileHeader32<Endianness>>(data),
        Ok(FileKind::Elf64) => read::<elf::FileHeader64<Endianness>>(data),
        _ => Ok(None),
    }
}

fn read<Elf: FileHeader>(data: &[u8]) -> Result<Option<Dynamic>, Fault> {
    let header = Elf::parse(data)?;
    let endian = header.endian()?;
    let segments = header.program_headers(endian, data)?;
    let has_segment = |kind| segments.iter().any(|segment| segment.p_type(endian) == kind);
    if !has_segment(elf::PT_DYNAMIC) {
        return Ok(None);
    }
    let mut dynamic =
        Dynamic { processor: (header.e_machine(endian).0, size_of::<Elf::Word>() as u8), ..Dynamic::default() };
    let sections = header.sections(endian, data)?;
    let table = sections.dynamic_table(endian, data)?;
    let mut names = NameBudget(MAX_OVERLAP * data.len());
    for entry in table.iter() {
        match entry.tag {
            elf::DT_NEEDED => dynamic.needed.push(shown(names.spend(table.string(entry)?)?)),
            elf::DT_SONAME => dynamic.soname = Some(shown(names.spend(table.string(entry)?)?)),
            elf::DT_RUNPATH => dynamic.search_path = SearchPath::Runpath(names.spend(table.string(entry)?)?.into()),
            elf::DT_RPATH if !matches!(dynamic.search_path, SearchPath::Runpath(_)) => {
                dynamic.search_path = SearchPath::Rpath(names.spend(table.string(entry)?)?.into());
            }
            _ => {}
        }
    }
    if has_segment(elf::PT_INTERP) && dynamic.soname.is_none() {
        dynamic.role = LoadRole::Program;
    }
    if !table.is_empty() {
        read_symbols(&sections, endian, data, &mut names, &mut dynamic)?;
    }
    Ok(Some(dynamic))
}

fn read_symbols<Elf: FileHeader>(
    sections: &SectionTable<Elf>,
    endian: Elf::Endian,
    data: &[u8],
    names: &mut NameBudget,
    dynamic: &mut Dynamic,
) -> Result<(), Fault> {
    let table = sections.symbols(endian, data, elf::SHT_DYNSYM)?;
    let versions = sections.versions(endian, data)?.unwrap_or_default();
    let mut symbols = Symbols::default();
    for (index, symbol) in table.enumerate().filter(|(_, symbol)| !symbol.is_local()) {
        let name = names.spend(table.symbol_name(endian, symbol)?)?;
        let version = versions.version(versions.version_index(endian, index).index())?;
        let key = Export::new(name, version.map(|version| names.spend(version.name())).transpose()?);
        if !symbol.is_undefined(endian) {
            symbols.exports.push(key);
            if name.starts_with(b"PyInit_") && dynamic.role == LoadRole::Library {
                dynamic.role = LoadRole::PythonModule;
            }
        } else if !symbol.is_weak() {
            symbols.imports.push(Import { name: shown(name).into(), wanted: key });
        }
    }
    symbols.exports.sort_unstable();
    symbols.exports.shrink_to_fit();
    if let Some((mut definitions, _)) = sections.gnu_verdef(endian, data)? {
        while let Some((_, mut entries)) = definitions.next()? {
            if let Some(entry) = entries.next()? {
                symbols.defined_versions.push(shown(names.spend(entry.name(endian, table.strings())?)?));
            }
        }
    }
    if let Some((mut needs, _)) = sections.gnu_verneed(endian, data)? {
        while let Some((need, mut entries)) = needs.next()? {
            while let Some(entry) = entries.next()? {
                let library = shown(names.spend(need.file(endian, table.strings())?)?);
                let version = shown(names.spend(entry.name(endian, table.strings())?)?);
                if !entry.vna_flags.get(endian).contains(elf::VER_FLG_WEAK) {
                    symbols.needed_versions.push(NeededVersion { library, version });
                }
            }
        }
    }
    dynamic.symbols = Some(symbols);
    Ok(())
}

/// How many more bytes of names may be read. A damaged table could name one long text a million times.
struct NameBudget(usize);

impl NameBudget {
    fn spend<'a>(&mut self, name: &'a [u8]) -> Result<&'a [u8], Fault> {
        self.0 = self.0.checked_sub(name.len() + 1).ok_or_else(|| corrupt("its symbols' names outgrow the file"))?;
        Ok(name)
    }
}
