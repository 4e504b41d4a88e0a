//! Inside a cubin: its kernels, its virtual architecture and its toolkit.

use object::elf::{self, FileHeader64, SectionHeader64, Sym64};
use object::read::StringTable;
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, pod};
use zerocopy::little_endian::U16;

use super::bytes::record;
use super::error::{Fault, corrupt};
use super::payload::{Opened, Payload};
use super::unit::Code;
use crate::arch::{Suffix, Target};

/// The ABI from which the architectures moved out of `e_flags` and into notes.
const NOTES_ABI: u8 = 8;
/// Where a note's descriptor starts in its section.
const DESCRIPTOR: u64 = 24;
/// Where an ELF header names its machine.
const MACHINE: u64 = 18;
const ENTRY_POINT: u8 = 0x10;
const STT_CUDA_OBJECT: u8 = 13;

pub struct Cubin {
    pub code: Code,
    pub target: Target,
    pub virtual_number: Option<u16>,
    pub toolkit_major: Option<u16>,
    pub is_relocatable: bool,
}

pub fn is_cubin(data: &[u8]) -> bool {
    data.starts_with(&elf::ELFMAG) && record::<U16>(data, MACHINE).is_ok_and(|machine| machine.get() == elf::EM_CUDA.0)
}

pub fn read(payload: Payload) -> Result<Cubin, Fault> {
    let mut image = payload.open()?;
    let header_bytes = image.piece(0, size_of::<FileHeader64<LE>>() as u64)?;
    let header = FileHeader64::<LE>::parse(&*header_bytes)?;
    // The program headers come last, so a cubin cut short anywhere fails this.
    let end = header.e_phoff(LE).saturating_add(u64::from(header.e_phnum(LE)) * u64::from(header.e_phentsize(LE)));
    if header.e_machine(LE) != elf::EM_CUDA || end > image.size() {
        return Err(corrupt("an image is not a whole cubin"));
    }
    let mut sections = Sections::read(image, header)?;
    let (flags, abi) = (header.e_flags(LE).0, header.e_ident().abi_version);
    let mut cubin = Cubin {
        code: sections.code()?,
        target: Target::plain(0),
        virtual_number: None,
        toolkit_major: None,
        is_relocatable: header.e_type(LE) == elf::ET_REL,
    };
    if abi < NOTES_ABI {
        cubin.target =
            Target::plain(flags as u8 as u16).with(if flags & 0x800 != 0 { Suffix::Specific } else { Suffix::Plain });
        cubin.virtual_number = Some((flags >> 16) as u8 as u16);
        cubin.toolkit_major = Some((header.e_version(LE) / 10) as u16);
        return Ok(cubin);
    }
    let (new_note, old_note) = (sections.named(".note.nv.cuinfo")?, sections.named(".note.nv.cuver")?);
    let field = |note: &Option<Vec<u8>>, offset| {
        note.as_ref().and_then(|note| record(note, DESCRIPTOR + offset).ok()).map(U16::get)
    };
    cubin.virtual_number = field(&new_note, 2).or(field(&old_note, 2));
    cubin.toolkit_major = field(&new_note, 4).map(|release| release / 10).or(old_note.map(|_| 12));
    // Only the recorded ptxas or nvlink command tells an `f`.
    let number = (flags >> 8) as u8 as u16;
    let tools = sections.named(".note.nv.tkinfo")?.unwrap_or_default();
    let recorded = [Suffix::Specific, Suffix::Family].map(|suffix| Target { number, suffix });
    cubin.target = recorded
        .into_iter()
        .find(|target| memchr::memmem::find(&tools, format!("sm_{target}").as_bytes()).is_some())
        .unwrap_or(Target::plain(number));
    Ok(cubin)
}

struct Sections<'a> {
    image: Opened<'a>,
    headers: Vec<SectionHeader64<LE>>,
    names: Vec<u8>,
}

impl<'a> Sections<'a> {
    fn read(mut image: Opened<'a>, header: &FileHeader64<LE>) -> Result<Self, Fault> {
        let mut table = |count: u64| {
            let bytes =
                image.piece(header.e_shoff(LE), count.saturating_mul(size_of::<SectionHeader64<LE>>() as u64))?;
            pod::slice_from_all_bytes::<SectionHeader64<LE>>(&bytes)
                .map(<[_]>::to_vec)
                .map_err(|()| corrupt("a cubin has a bad section table"))
        };
        // With 65,280 sections or more, the count and the index of the names move into the first header.
        let count = match header.e_shnum(LE) {
            0 => table(1)?[0].sh_size(LE),
            count => count.into(),
        };
        let mut sections = Self { headers: table(count)?, image, names: Vec::new() };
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

    fn named(&mut self, name: &str) -> Result<Option<Vec<u8>>, Fault> {
        let has_name = |header: &SectionHeader64<LE>| {
            let rest =
                self.names.get(header.sh_name(LE) as usize..).and_then(|names| names.strip_prefix(name.as_bytes()));
            rest.is_some_and(|rest| rest.first() == Some(&0))
        };
        self.headers.iter().position(has_name).map(|index| self.contents(index)).transpose()
    }

    fn code(&mut self) -> Result<Code, Fault> {
        let table = self
            .headers
            .iter()
            .position(|header| header.sh_type(LE) == elf::SHT_SYMTAB)
            .ok_or_else(|| corrupt("a cubin has no symbol table"))?;
        let (names, symbols) = (self.contents(self.headers[table].sh_link(LE) as usize)?, self.contents(table)?);
        let symbols =
            pod::slice_from_all_bytes::<Sym64<LE>>(&symbols).map_err(|()| corrupt("a cubin has a bad symbol table"))?;
        let strings: StringTable = StringTable::new(&names);
        // Names may overlap in a string table, but not so much that copying them out takes many times its size.
        let mut name_budget = 4 * names.len();
        let mut code = Code::default();
        for symbol in symbols.iter().filter(|symbol| !symbol.is_undefined(LE)) {
            match symbol.st_type() {
                elf::STT_FUNC if symbol.st_other().0 & ENTRY_POINT != 0 => {
                    let name = symbol.name(LE, strings)?;
                    name_budget =
                        name_budget.checked_sub(name.len()).ok_or_else(|| corrupt("a cubin's kernel names overlap"))?;
                    code.add_kernel(name);
                }
                elf::STT_FUNC => code.has_functions = true,
                kind => {
                    code.has_variables |=
                        (kind == elf::STT_OBJECT || kind.0 == STT_CUDA_OBJECT) && symbol.st_size(LE) > 0
                }
            }
        }
        code.kernels.sort_unstable();
        Ok(code)
    }
}
