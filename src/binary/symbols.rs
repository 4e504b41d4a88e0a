//! The names by which a host file is linked to others.

use std::fs::File;
use std::path::Path;

use object::read::archive::ArchiveFile;
use object::{Object, ObjectKind, ObjectSymbol};

use super::error::Fault;
use super::is_library_symbol;
use super::mapped::Mapped;

/// The first wanted name that an object, archive or library imports or exports.
pub fn linked_name(path: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<Option<String>, Fault> {
    Mapped::with(File::open(path)?, |data, _| {
        let Ok(archive) = ArchiveFile::parse(data) else { return Ok(in_file(data, &is_wanted)) };
        Ok(archive.members().find_map(|member| in_file(member.ok()?.data(data).ok()?, &is_wanted)))
    })
}

/// A fatbin or PTX file is no host file, and has none.
fn in_file(data: &[u8], is_wanted: impl Fn(&str) -> bool) -> Option<String> {
    let file = object::File::parse(data).ok()?;
    let symbols = if file.kind() == ObjectKind::Relocatable { file.symbols() } else { file.dynamic_symbols() };
    let is_own_copy = |symbol: &object::Symbol| !symbol.is_undefined() && symbol.name().is_ok_and(is_library_symbol);
    let mut names =
        symbols.filter(|symbol| symbol.is_global() && !is_own_copy(symbol)).flat_map(|symbol| symbol.name());
    names.find(|name| is_wanted(name)).map(String::from)
}
