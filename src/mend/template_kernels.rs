//! Since CUDA 13, the host's stub of a template kernel is local to its object, so no other object can launch it.
//!
//! Both compiles succeed, and only the link shows that. It is tried again with copies in which those stubs are global.

use std::collections::BTreeSet;
use std::fs;

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol, SymbolKind};
use tempfile::TempDir;

use crate::os::supervise::Command;
use crate::os::{Environment, Word, as_path, os_word, word};

pub struct ExposedInputs {
    /// Each input that has changed, with its copy.
    copies: Vec<(Word, Word)>,
    _directory: TempDir,
}

type Names = BTreeSet<Vec<u8>>;

#[derive(Default)]
struct Symbols {
    undefined: Names,
    global: Names,
    /// The local functions of objects that have device code.
    local: Names,
}

impl ExposedInputs {
    /// Returns `None` if no input of the link hides a kernel that another needs.
    pub fn of(arguments: &[Word], environment: &Environment) -> Option<Self> {
        let inputs =
            arguments.iter().copied().filter(|word| [b".o", b".a"].iter().any(|end| word.to_bytes().ends_with(*end)));
        let inputs: Vec<_> = inputs.map(|input| (input, Symbols::of_file(input))).collect();
        let mut needed: Names = inputs.iter().flat_map(|(_, symbols)| symbols.undefined.clone()).collect();
        needed.retain(|name| inputs.iter().all(|(_, symbols)| !symbols.global.contains(name)));

        let objcopy = which::which_in("objcopy", environment.get("PATH"), ".").ok()?;
        let (directory, mut copies) = (tempfile::tempdir().ok()?, Vec::new());
        for (index, (input, symbols)) in inputs.iter().enumerate() {
            let names: Vec<_> = needed.extract_if(.., |name| symbols.local.contains(name)).collect();
            if names.is_empty() {
                continue;
            }
            let path = as_path(input.to_bytes());
            let copy = os_word(directory.path().join(index.to_string()).with_extension(path.extension()?));
            let mut argv = vec![os_word(&objcopy), input, copy];
            argv.extend(names.iter().map(|name| word([b"--globalize-symbol=", &name[..]].concat())));
            if !Command::new(argv, environment.clone()).output().ok()?.status.success() {
                return None;
            }
            copies.push((*input, copy));
        }
        if copies.is_empty() { None } else { Some(Self { copies, _directory: directory }) }
    }

    pub fn replace_in(&self, arguments: &mut [Word]) {
        for argument in arguments {
            if let Some(&(_, copy)) = self.copies.iter().find(|(input, _)| input == argument) {
                *argument = copy;
            }
        }
    }
}

impl Symbols {
    /// Reads an object or an archive of them. What cannot be read has no symbols.
    fn of_file(path: Word) -> Self {
        let (mut symbols, path) = (Self::default(), as_path(path.to_bytes()));
        let bytes = if path.is_file() { fs::read(path).unwrap_or_default() } else { Vec::new() };
        match ArchiveFile::parse(&*bytes) {
            Ok(archive) => archive
                .members()
                .flatten()
                .flat_map(|member| member.data(&*bytes))
                .for_each(|object| symbols.add(object)),
            Err(_) => symbols.add(&bytes),
        }
        symbols
    }

    fn add(&mut self, object: &[u8]) {
        let Ok(object) = object::File::parse(object) else { return };
        let has_device_code = object.section_by_name(".nv_fatbin").is_some();
        for symbol in object.symbols() {
            // A template has a mangled name. `_ZL` starts that of a function which its source made static.
            let Some(name) =
                symbol.name_bytes().ok().filter(|name| name.starts_with(b"_Z") && !name.starts_with(b"_ZL"))
            else {
                continue;
            };
            if symbol.is_undefined() {
                self.undefined.insert(name.into());
            } else if symbol.is_global() {
                self.global.insert(name.into());
            } else if has_device_code && symbol.kind() == SymbolKind::Text {
                self.local.insert(name.into());
            }
        }
    }
}
