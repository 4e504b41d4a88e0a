//! How much of a link's input is device code.

use std::fs::File;
use std::path::Path;

use object::read::archive::ArchiveFile;
use object::{Object, ObjectKind, ObjectSection};

use crate::binary::input::mapped::Mapped;

/// Returns the size of the fatbin sections of an object or an archive, and 0 for any other file.
pub fn fatbin_bytes(path: &Path) -> u64 {
    let Ok(file) = File::open(path) else { return 0 };
    let bytes = Mapped::with(file, |data, _| {
        let Ok(archive) = ArchiveFile::parse(data) else { return Ok(in_object(data)) };
        let members = archive.members().map_while(Result::ok).flat_map(|member| member.data(data));
        Ok(members.map(in_object).fold(0, u64::saturating_add))
    });
    bytes.unwrap_or(0)
}

fn in_object(data: &[u8]) -> u64 {
    let object = object::File::parse(data).ok().filter(|file| file.kind() == ObjectKind::Relocatable);
    let sections = object.iter().flat_map(|object| object.sections());
    let fatbins = sections.filter(|section| matches!(section.name(), Ok(".nv_fatbin" | "__nv_relfatbin")));
    fatbins.map(|section| section.size()).fold(0, u64::saturating_add)
}
