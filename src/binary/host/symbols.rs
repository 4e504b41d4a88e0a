//! The names by which a host file is linked to others.

use std::fs::File;
use std::path::Path;

use object::read::archive::ArchiveFile;
use object::{Object, ObjectKind, ObjectSymbol};

use crate::binary::error::Fault;
use crate::binary::input::mapped::Mapped;
use crate::binary::is_library_symbol;

/// Returns the first symbol that an object, archive or library imports or exports, and that `is_wanted` accepts.
pub fn linked_name(path: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<Option<String>, Fault> {
    Mapped::with(File::open(path)?, |data, _| {
        let Ok(archive) = ArchiveFile::parse(data) else { return Ok(in_file(data, &is_wanted)) };
        Ok(archive.members().find_map(|member| in_file(member.ok()?.data(data).ok()?, &is_wanted)))
    })
}

/// Returns `None` too for a fatbin or a PTX file, which has no such symbols.
fn in_file(data: &[u8], is_wanted: impl Fn(&str) -> bool) -> Option<String> {
    let file = object::File::parse(data).ok()?;
    let symbols = if file.kind() == ObjectKind::Relocatable { file.symbols() } else { file.dynamic_symbols() };
    let mut names =
        symbols.filter(|symbol| symbol.is_global() && !is_own_copy(symbol)).flat_map(|symbol| symbol.name());
    names.find(|name| is_wanted(name)).map(String::from)
}

/// Returns true for a library's symbol that the file defines itself, and so needs from no other file.
fn is_own_copy(symbol: &object::Symbol) -> bool {
    !symbol.is_undefined() && symbol.name().is_ok_and(is_library_symbol)
}
