//! Reading one binary file. An `ar` archive counts as one, with the units of all its members.

use std::fs::File;
use std::path::Path;

use memchr::memmem;
use object::read::archive::ArchiveFile;

use super::format::{FileFormat, HEAD, Layout};
use crate::arch::Kind;
use crate::binary::device::bare;
use crate::binary::error::{Fault, corrupt};
use crate::binary::fatbin::{container, headers};
use crate::binary::input::mapped::{Mapped, Peek};
use crate::binary::{Binary, Depth, Form, Role, host};
use crate::os::as_path;
use crate::text::shown;

/// How deep archives may lie in archives.
pub const MAX_NESTING: usize = 4;
/// One of these is in any file that holds or loads device code.
const SIGNS_OF_CUDA: [&[u8]; 5] = [&headers::MAGIC, b"nv_fatb", b"__cuda", b"libcuda", b".llvm.offloading"];

pub fn too_deep() -> Fault {
    Fault::Limit(format!("archives are nested more than {MAX_NESTING} deep"))
}

#[derive(Clone, Copy)]
struct Reading<'a> {
    depth: Depth,
    /// How many archives the bytes lie in.
    nesting: usize,
    peek: Peek<'a>,
}

/// Returns `None` if the bytes are not a binary.
pub fn read_bytes(data: &[u8], name: &Path, depth: Depth) -> Result<Option<Binary>, Fault> {
    Reading { depth, nesting: 0, peek: Peek::default() }.bytes(data, name)
}

/// Like [`read_bytes`]. If the file is damaged and shows no sign of CUDA, the error is only [`Fault::Unread`].
pub fn read_file(file: File, name: &Path, layout: Layout, depth: Depth) -> Result<Option<Binary>, Fault> {
    Mapped::with(file, |data, peek| match (Reading { depth, nesting: 0, peek }.bytes(data, name), layout) {
        (Err(fault @ (Fault::Corrupt(_) | Fault::InMember(..))), Layout::Host | Layout::Archive)
            if !SIGNS_OF_CUDA.iter().any(|sign| memmem::find(data, sign).is_some()) && !is_thin(data) =>
        {
            Err(Fault::Unread(fault.to_string()))
        }
        (Err(Fault::Corrupt(_)), Layout::Ptx)
            if !data.starts_with(b"//") && memmem::find(data, b".version").is_none() =>
        {
            Err(Fault::Unread("it is named like PTX, but is none, or is damaged".into()))
        }
        (result, _) => result,
    })
}

pub fn is_thin(data: &[u8]) -> bool {
    data.starts_with(&object::archive::THIN_MAGIC)
}

/// Returns true if a thin archive has a member that lies in a regular archive. Its header then has two offsets: `/0:158`.
fn names_an_archive(thin: &[u8]) -> bool {
    let mut names = thin.split(|&byte| byte == b'\n').filter_map(|header| header.strip_prefix(b"/"));
    names
        .any(|name| name.iter().position(|byte| !byte.is_ascii_digit()).is_some_and(|end| end > 0 && name[end] == b':'))
}

impl Reading<'_> {
    /// Reads the device code in a file's contents. Returns `None` if the file is not a binary.
    fn bytes(self, data: &[u8], name: &Path) -> Result<Option<Binary>, Fault> {
        let FileFormat::Binary(layout) = FileFormat::of(&data[..data.len().min(HEAD)], name) else { return Ok(None) };
        // If every image is opened, all its pages are touched anyway, and peeking saves nothing.
        let peek = if self.depth.opens_all() { Peek::default() } else { self.peek };
        let (form, units) = match layout {
            Layout::Host => return host::read(data, self.depth, peek).map(Some),
            Layout::Archive => return self.archive(data, name).map(Some),
            Layout::Bitcode if host::registers_device_code(data) && self.depth != Depth::LinkInputs => {
                return Err(Fault::Hidden(host::HIDDEN_BY_LTO));
            }
            Layout::Bitcode => return Ok(None),
            Layout::Misnamed => return Err(corrupt("it does not start as its extension promises")),
            Layout::Cubin => (Form::Cubin, vec![bare::cubin(data)?]),
            Layout::Ptx => (Form::Ptx, vec![bare::ptx(data)?]),
            Layout::Fatbin => {
                let mut found = container::back_to_back(data, Role::Whole, peek)?;
                for container in &mut found {
                    if container.entries.iter().any(|entry| entry.image.kind == Kind::Lto) {
                        container.role = Role::Relocatable;
                    }
                }
                (Form::Fatbin, container::units(found, &[], self.depth)?)
            }
        };
        Ok(Some(Binary { form, units, ..Binary::default() }))
    }

    /// Reads every member of a static library. Each unit is marked with the member that it came from.
    fn archive(self, data: &[u8], path: &Path) -> Result<Binary, Fault> {
        if self.nesting == MAX_NESTING {
            return Err(too_deep());
        }
        let inside = Reading { nesting: self.nesting + 1, ..self };
        if is_thin(data) && names_an_archive(data) {
            return Err(Fault::Unsupported("a thin archive that names a regular one".into()));
        }
        let archive = ArchiveFile::parse(data)?;
        // If an archive is cut off between two members, only its index shows that.
        if let Some(last) = archive.symbols()?.into_iter().flatten().flatten().max_by_key(|symbol| symbol.offset().0) {
            archive.member(last.offset())?;
        }
        let mut whole = Binary { form: Form::Archive, ..Binary::default() };
        for member in archive.members() {
            let member = member?;
            let (name, member_path) = (shown(member.name()), path.with_file_name("").join(as_path(member.name())));
            let inner = if member.is_thin() {
                inside.thin_member(&member_path)
            } else {
                inside.bytes(member.data(data)?, &member_path)
            };
            let inner = inner.map_err(|fault| Fault::InMember(name.clone(), fault.into()))?;
            for mut unit in inner.map(|inner| inner.units).unwrap_or_default() {
                unit.member = Some(unit.member.map_or(name.clone(), |nested| format!("{name}({nested})")));
                whole.units.push(unit);
            }
        }
        Ok(whole)
    }

    /// Reads a member of a thin archive, which is a file of its own.
    fn thin_member(self, path: &Path) -> Result<Option<Binary>, Fault> {
        if !path.metadata()?.is_file() {
            return Ok(None);
        }
        Mapped::with(File::open(path)?, |data, peek| Reading { peek, ..self }.bytes(data, path))
    }
}
