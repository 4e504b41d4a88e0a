//! Inside a cubin: its kernels, its virtual architecture and its toolkit.

use std::collections::HashMap;

use object::elf::{self, FileHeader64, SectionHeader64, Sym64};
use object::read::StringTable;
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, pod};
use zerocopy::little_endian::U16;

use super::sass;
use super::sass::{Attributes, SystemCalls};
use crate::arch::{Image, Suffix, Target};
use crate::binary::error::{Fault, corrupt};
use crate::binary::input::bytes::record;
use crate::binary::input::payload::{Opened, Payload};
use crate::binary::{Body, Code};

/// From this ABI on, the architectures are in notes and no longer in `e_flags`.
const NOTES_ABI: u8 = 8;
/// Where a note's descriptor starts in its section.
const DESCRIPTOR: u64 = 24;
/// Where the descriptor has the virtual architecture, and the toolkit's release.
const VIRTUAL_IN_NOTE: u64 = 2;
const RELEASE_IN_NOTE: u64 = 4;
/// Where an ELF header names its machine.
const MACHINE: u64 = 18;
const SPECIFIC_IN_FLAGS: u32 = 0x800;
/// Only `-G` makes this section.
const DEBUG_REGISTERS: &str = ".nv_debug_info_reg_sass";
const ENTRY_POINT: u8 = 0x10;
const STT_CUDA_OBJECT: u8 = 13;

pub struct Cubin {
    pub code: Code,
    pub target: Target,
    pub virtual_number: Option<u16>,
    pub toolkit_major: Option<u16>,
    pub toolkit_minor: Option<u16>,
    pub is_relocatable: bool,
}

pub fn is_cubin(data: &[u8]) -> bool {
    data.starts_with(&elf::ELFMAG) && record::<U16>(data, MACHINE).is_ok_and(|machine| machine.get() == elf::EM_CUDA.0)
}

/// Returns the length of the cubin that `data` starts with. A cubin ends with its section and program headers.
pub fn length(data: &[u8]) -> Option<u64> {
    let header = FileHeader64::<LE>::parse(data).ok()?;
    let sections = end_of_table(header.e_shoff(LE), header.e_shnum(LE), header.e_shentsize(LE));
    Some(sections.max(end_of_table(header.e_phoff(LE), header.e_phnum(LE), header.e_phentsize(LE))))
}

fn end_of_table(offset: u64, count: u16, entry_size: u16) -> u64 {
    offset.saturating_add(u64::from(count) * u64::from(entry_size))
}

/// Returns the image with the virtual architecture that its cubin records. That record has no `a` or `f` suffix.
pub fn built_from(image: Image, virtual_number: Option<u16>) -> Image {
    let other = virtual_number.filter(|&number| number != 0 && number != image.target.number);
    Image { from: other.map_or(image.target, Target::plain), ..image }
}

/// Reads a cubin's target, the toolkit that made it, and its kernels.
pub fn read(payload: Payload) -> Result<Cubin, Fault> {
    let mut image = payload.open()?;
    let header_bytes = image.piece(0, size_of::<FileHeader64<LE>>() as u64)?;
    let header = FileHeader64::<LE>::parse(&*header_bytes)?;
    if header.e_machine(LE) != elf::EM_CUDA || length(&header_bytes).is_none_or(|length| length > image.size()) {
        return Err(corrupt("an image is not a whole cubin"));
    }
    let mut sections = Sections::read(image, header)?;
    let (flags, abi) = (header.e_flags(LE).0, header.e_ident().abi_version);
    let number = u16::from(if abi < NOTES_ABI { flags as u8 } else { (flags >> 8) as u8 });
    // The sections are read in the order of the file, so that a compressed cubin is unpacked only once more.
    let symbols = sections.symbols()?;
    let tools = sections.named(".note.nv.tkinfo")?.unwrap_or_default();
    let (new_note, old_note) = (sections.named(".note.nv.cuinfo")?, sections.named(".note.nv.cuver")?);
    let mut cubin = Cubin {
        code: sections.code(&symbols, number)?,
        target: Target::plain(number),
        virtual_number: None,
        toolkit_major: None,
        toolkit_minor: None,
        is_relocatable: header.e_type(LE) == elf::ET_REL,
    };
    if abi < NOTES_ABI {
        if flags & SPECIFIC_IN_FLAGS != 0 {
            cubin.target.suffix = Suffix::Specific;
        }
        cubin.virtual_number = Some((flags >> 16) as u8 as u16);
        cubin.toolkit_major = Some((header.e_version(LE) / 10) as u16);
        cubin.toolkit_minor = Some((header.e_version(LE) % 10) as u16);
        return Ok(cubin);
    }
    let release = note_field(new_note.as_deref(), RELEASE_IN_NOTE);
    cubin.virtual_number =
        note_field(new_note.as_deref(), VIRTUAL_IN_NOTE).or(note_field(old_note.as_deref(), VIRTUAL_IN_NOTE));
    cubin.toolkit_major = release.map(|release| release / 10).or(old_note.map(|_| 12));
    cubin.toolkit_minor = release.map(|release| release % 10);
    // Only the recorded ptxas or nvlink command shows an `f`.
    let recorded = [Suffix::Specific, Suffix::Family].map(|suffix| Target { number, suffix });
    cubin.target = recorded
        .into_iter()
        .find(|target| memchr::memmem::find(&tools, format!("sm_{target}").as_bytes()).is_some())
        .unwrap_or(Target::plain(number));
    Ok(cubin)
}

fn note_field(note: Option<&[u8]>, offset: u64) -> Option<u16> {
    record(note?, DESCRIPTOR + offset).ok().map(U16::get)
}

/// Reads the first `count` headers of the section table.
fn section_headers(
    image: &mut Opened,
    header: &FileHeader64<LE>,
    count: u64,
) -> Result<Vec<SectionHeader64<LE>>, Fault> {
    let bytes = image.piece(header.e_shoff(LE), count.saturating_mul(size_of::<SectionHeader64<LE>>() as u64))?;
    let headers = pod::slice_from_all_bytes(&bytes).map_err(|()| corrupt("a cubin has a bad section table"))?;
    Ok(headers.to_vec())
}

/// Reads the names of symbols. Names may overlap in a string table, so a hostile file could make their copies take far
/// more memory than the table. This refuses that.
struct SymbolNames<'a> {
    strings: StringTable<'a>,
    bytes_left: usize,
}

impl<'a> SymbolNames<'a> {
    fn new(table: &'a [u8]) -> Self {
        Self { strings: StringTable::new(table), bytes_left: 4 * table.len() }
    }

    /// Returns a symbol's name. All names together have a limit, so that overlapping ones cannot use up the memory.
    fn of(&mut self, symbol: &Sym64<LE>) -> Result<&'a [u8], Fault> {
        let name = symbol.name(LE, self.strings)?;
        self.bytes_left =
            self.bytes_left.checked_sub(name.len()).ok_or_else(|| corrupt("a cubin's kernel names overlap"))?;
        Ok(name)
    }
}

struct Symbols {
    table: Vec<u8>,
    names: Vec<u8>,
}

struct Sections<'a> {
    image: Opened<'a>,
    headers: Vec<SectionHeader64<LE>>,
    names: Vec<u8>,
}

impl<'a> Sections<'a> {
    /// Reads the section table and the sections' names.
    fn read(mut image: Opened<'a>, header: &FileHeader64<LE>) -> Result<Self, Fault> {
        // With 65,280 sections or more, the count and the index of the names move into the first header.
        let count = match header.e_shnum(LE) {
            0 => section_headers(&mut image, header, 1)?[0].sh_size(LE),
            count => count.into(),
        };
        let mut sections = Self { headers: section_headers(&mut image, header, count)?, image, names: Vec::new() };
        let names = match header.e_shstrndx(LE) {
            elf::SHN_XINDEX => sections.headers.first().map_or(0, |first| first.sh_link(LE)),
            index => index.0.into(),
        };
        sections.names = sections.contents(names as usize)?;
        Ok(sections)
    }

    fn contents(&mut self, index: usize) -> Result<Vec<u8>, Fault> {
        let header = self.headers.get(index).ok_or_else(|| corrupt("a cubin refers to a section that it lacks"))?;
        self.image.piece(header.sh_offset(LE), header.sh_size(LE))
    }

    fn name_starts_with(&self, header: &SectionHeader64<LE>, start: &str) -> Option<&[u8]> {
        self.names.get(header.sh_name(LE) as usize..)?.strip_prefix(start.as_bytes())
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        self.headers
            .iter()
            .position(|header| self.name_starts_with(header, name).is_some_and(|rest| rest.starts_with(&[0])))
    }

    fn named(&mut self, name: &str) -> Result<Option<Vec<u8>>, Fault> {
        self.index_of(name).map(|index| self.contents(index)).transpose()
    }

    fn symbols(&mut self) -> Result<Symbols, Fault> {
        let table = self.headers.iter().position(|header| header.sh_type(LE) == elf::SHT_SYMTAB);
        let table = table.ok_or_else(|| corrupt("a cubin has no symbol table"))?;
        Ok(Symbols { names: self.contents(self.headers[table].sh_link(LE) as usize)?, table: self.contents(table)? })
    }

    /// Lists the kernels, functions and variables of a cubin for `sm_<number>`, and what each kernel's body does.
    fn code(&mut self, symbols: &Symbols, number: u16) -> Result<Code, Fault> {
        let table = pod::slice_from_all_bytes::<Sym64<LE>>(&symbols.table);
        let mut names = SymbolNames::new(&symbols.names);
        let (mut code, mut kernels, mut calls) = (Code::default(), Vec::new(), SystemCalls::default());
        for (symbol, index) in table.map_err(|()| corrupt("a cubin has a bad symbol table"))?.iter().zip(0..) {
            match symbol.st_type() {
                _ if symbol.is_undefined(LE) => {
                    let name = symbols.names.get(symbol.st_name(LE) as usize..).unwrap_or_default();
                    if name.starts_with(b"__assertfail\0") {
                        calls.assertion.get_or_insert(index);
                    } else if name.starts_with(b"vprintf\0") {
                        calls.print.get_or_insert(index);
                    }
                }
                elf::STT_FUNC if symbol.st_other().0 & ENTRY_POINT != 0 => {
                    kernels.push((names.of(symbol)?, usize::from(symbol.st_shndx(LE).0)));
                }
                elf::STT_FUNC => code.has_functions = true,
                kind => {
                    code.has_variables |=
                        (kind == elf::STT_OBJECT || kind.0 == STT_CUDA_OBJECT) && symbol.st_size(LE) > 0
                }
            }
        }
        let mut bodies = HashMap::new();
        code.is_debug = self.index_of(DEBUG_REGISTERS).is_some();
        if sass::shows_bodies(number) && !code.is_debug {
            bodies = self.bodies(kernels.iter().map(|&(_, text)| text), calls)?;
        }
        for (name, text) in kernels {
            code.add_kernel(name, bodies.get(&text).copied().unwrap_or(Body::Unknown));
        }
        code.sort();
        Ok(code)
    }

    /// Returns what the kernel in each of these text sections does, by the section's index.
    fn bodies(
        &mut self,
        texts: impl Iterator<Item = usize>,
        calls: SystemCalls,
    ) -> Result<HashMap<usize, Body>, Fault> {
        let mut bodies = HashMap::new();
        for text in texts.filter(|&text| text < usize::from(elf::SHN_LORESERVE)) {
            let is_large = self.headers.get(text).is_some_and(|header| header.sh_size(LE) > sass::MAX_STUB);
            bodies.insert(text, if is_large { Body::Works } else { Body::Unknown });
        }
        // A kernel's `.nv.info` section points to its text section. Both kinds are read in the order of the file.
        let mut infos: Vec<_> = (0..self.headers.len())
            .filter(|&index| self.name_starts_with(&self.headers[index], ".nv.info.").is_some())
            .map(|index| (self.headers[index].sh_info(LE) as usize, index))
            .filter(|(text, index)| {
                bodies.get(text) == Some(&Body::Unknown) && self.headers[*index].sh_size(LE) <= sass::MAX_ATTRIBUTES
            })
            .collect();
        infos.sort_unstable();
        infos.dedup_by_key(|&mut (text, _)| text);
        infos.sort_by_key(|&(_, index)| self.headers[index].sh_offset(LE));
        let mut doubtful = Vec::new();
        for (text, index) in infos {
            let attributes = Attributes::read(&self.contents(index)?, calls);
            match attributes.body() {
                Some(body) => drop(bodies.insert(text, body)),
                None => doubtful.push((text, attributes)),
            }
        }
        doubtful.sort_by_key(|&(text, _)| self.headers.get(text).map(|header| header.sh_offset(LE)));
        for (text, attributes) in doubtful {
            bodies.insert(text, attributes.body_with(&self.contents(text)?));
        }
        Ok(bodies)
    }
}
