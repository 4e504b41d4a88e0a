//! One file: which kind it is, and the members of an archive.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use object::archive::{MAGIC as ARCHIVE, THIN_MAGIC as THIN_ARCHIVE};
use object::read::archive::ArchiveFile;

use super::error::{Fault, corrupt};
use super::mapped::{Mapped, Peek};
use super::unit::{Binary, Form, Role};
use super::{BinaryError, Depth, container, cubin, fatbin, host, wheel};
use crate::arch::Kind;
use crate::os::{as_path, shown};

/// How deep archives may lie in archives.
const MAX_NESTING: usize = 4;
/// Enough for every magic number.
pub(super) const HEAD: usize = 20;

/// How some bytes are being read.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    depth: Depth,
    /// How many archives they lie in.
    nesting: usize,
    peek: Peek<'a>,
}

impl Reading<'_> {
    pub fn new(depth: Depth) -> Self {
        Self { depth, nesting: 0, peek: Peek::default() }
    }
}

/// What `path` holds: nothing if it is not a binary, and for a wheel one result for each binary in it.
pub fn read(path: &Path, depth: Depth) -> Vec<Result<Binary, BinaryError>> {
    let named = |result: Result<Binary, Fault>, in_wheel: Option<String>| {
        let name = Binary { path: path.into(), in_wheel, ..Binary::default() };
        match result {
            Ok(binary) => Ok(Binary { path: name.path, in_wheel: name.in_wheel, ..binary }),
            Err(fault) => Err(BinaryError::new(name.name(), fault)),
        }
    };
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("whl")) {
        return wheel::read(path, depth).into_iter().map(|(member, result)| named(result, member)).collect();
    }
    read_path(path, Reading::new(depth)).transpose().map(|result| named(result, None)).into_iter().collect()
}

fn read_path(path: &Path, reading: Reading) -> Result<Option<Binary>, Fault> {
    if !path.metadata()?.is_file() {
        return Ok(None);
    }
    let file = File::open(path)?;
    let mut head = [0; HEAD];
    let length = file.read_at(&mut head, 0)?;
    if !is_binary(&head[..length], path) {
        return Ok(None);
    }
    read_file(file, path, reading)
}

pub(super) fn read_file(file: File, name: &Path, reading: Reading) -> Result<Option<Binary>, Fault> {
    let mapped = Mapped::new(file)?;
    read_bytes(mapped.bytes(), name, Reading { peek: mapped.peek(), ..reading })
}

/// Whether the first bytes or the name promise something to read.
pub(super) fn is_binary(head: &[u8], name: &Path) -> bool {
    [&object::elf::ELFMAG[..], &ARCHIVE, &THIN_ARCHIVE, &fatbin::MAGIC[..4]].iter().any(|magic| head.starts_with(magic))
        || name.extension().is_some_and(|extension| {
            ["ptx", "cubin", "fatbin"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        })
}

pub fn read_bytes(data: &[u8], name: &Path, reading: Reading) -> Result<Option<Binary>, Fault> {
    let Reading { depth, peek, .. } = reading;
    let bare = |form, units| Binary { form, units, ..Binary::default() };
    Ok(Some(match data {
        _ if !is_binary(data, name) => return Ok(None),
        _ if cubin::is_cubin(data) => bare(Form::Cubin, vec![container::bare_cubin(data)?]),
        _ if data.starts_with(&object::elf::ELFMAG) => host::read(data, depth, peek)?,
        _ if data.starts_with(&ARCHIVE) || data.starts_with(&THIN_ARCHIVE) => archive(data, name, reading)?,
        _ if data.starts_with(&fatbin::MAGIC[..4]) => {
            let mut found = container::back_to_back(data, Role::Whole, peek)?;
            for container in
                found.iter_mut().filter(|container| container.entries.iter().any(|entry| entry.image.kind == Kind::Lto))
            {
                container.role = Role::Relocatable;
            }
            bare(Form::Fatbin, container::units(found, &[], depth)?)
        }
        _ if name.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ptx")) => {
            bare(Form::Ptx, vec![container::bare_ptx(data)?])
        }
        _ => return Err(corrupt("it does not start as its extension promises")),
    }))
}

fn archive(data: &[u8], path: &Path, reading: Reading) -> Result<Binary, Fault> {
    let inside = Reading { nesting: reading.nesting + 1, ..reading };
    if reading.nesting == MAX_NESTING {
        return Err(Fault::Limit(format!("archives are nested more than {MAX_NESTING} deep")));
    }
    let archive = ArchiveFile::parse(data)?;
    // An archive cut off between two members shows it only in its index.
    if let Some(last) = archive.symbols()?.into_iter().flatten().flatten().max_by_key(|symbol| symbol.offset().0) {
        archive.member(last.offset())?;
    }
    let mut whole = Binary { form: Form::Archive, ..Binary::default() };
    for member in archive.members() {
        let member = member?;
        let (name, member_path) = (shown(member.name()), path.with_file_name("").join(as_path(member.name())));
        let inner = match member.is_thin() {
            true => read_path(&member_path, inside),
            false => read_bytes(member.data(data)?, &member_path, inside),
        };
        for mut unit in inner
            .map_err(|fault| Fault::InMember(name.clone(), fault.into()))?
            .into_iter()
            .flat_map(|inner| inner.units)
        {
            unit.member = Some(unit.member.map_or(name.clone(), |nested| format!("{name}({nested})")));
            whole.units.push(unit);
        }
    }
    Ok(whole)
}
