//! Adjusting a link that names a mirror or a shim directory, whether nvcc or the host compiler does that link.

use std::collections::BTreeSet;
use std::env::split_paths;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::response_file;
use crate::arch::Library;
use crate::journal::{Event, Notice};
use crate::os::{Environment, Word, as_path, colon_list, list_directory, path_bytes, word};
use crate::settings::Seal;
use crate::shim::diagnostics;
use crate::store::Area;
use crate::toolkit::is_cuda_library;

/// What separates a path from the rest of a word such as `-Wl,-rpath=/a:/b`.
const SEPARATORS: &[u8] = b",:=";

/// Keeps mirrors out of the result's RUNPATH, and tells the run which fetched libraries the result needs.
pub fn for_link(arguments: &mut [Word], environment: &Environment) {
    let mut all_words = Vec::new();
    for argument in arguments.iter_mut() {
        let Some(original) = response_file::read(argument) else {
            all_words.push(*argument);
            continue;
        };
        let mut rewritten = original.clone();
        replace_mirrors(&mut rewritten);
        if rewritten != original {
            // If this fails, the link is still right, and `verify` tells of its RUNPATH.
            *argument = response_file::in_memory(&rewritten).unwrap_or(argument);
        }
        all_words.extend(original);
    }
    replace_mirrors(&mut arguments[1..]);
    for library in fetched_libraries(&all_words, environment) {
        for package in packages_with(&library) {
            diagnostics::append_to_runs(environment, Notice::Event(Event::NeedsPackage(package)));
        }
        diagnostics::append_to_runs(environment, Notice::Event(Event::LinksFetchedLibrary(library)));
    }
}

/// Returns what conda must install so that a program can load a library such as `libcublas.so.12`.
fn packages_with(shared_name: &str) -> Vec<String> {
    let link_name = shared_name.trim_start_matches("lib").split(".so").next();
    let compiler = Seal::own().ok().flatten().and_then(|seal| seal.compiler);
    match link_name.and_then(Library::linked_as).zip(compiler) {
        Some((library, compiler)) => {
            vec![library.conda_packages[0].into(), format!("cuda-version={}", compiler.release.version)]
        }
        None => Vec::new(),
    }
}

/// Puts the toolkit's real directories in place of a mirror's, in each argument that the result could keep.
fn replace_mirrors(arguments: &mut [Word]) {
    for index in 0..arguments.len() {
        let argument = arguments[index].to_bytes();
        // A search path must stay: only the mirror has `libcudart.so` beside PyPI's `libcudart.so.13`.
        let is_search_path = argument.starts_with(b"-L") || arguments[..index].last() == Some(&c"-L");
        // CMake ends its own RUNPATH with a colon, and must find the same text again to replace it at install.
        let is_cmakes = argument.ends_with(b":");
        if !is_search_path && !is_cmakes && Area::is_seen_by_builds(argument) {
            arguments[index] = word(with_real_directories(argument));
        }
    }
}

/// Returns a linker's argument with each path into the toolkit's mirror replaced by the toolkit's real directories.
fn with_real_directories(argument: &[u8]) -> Vec<u8> {
    let mut rewritten = Vec::new();
    for part in argument.split_inclusive(|byte| SEPARATORS.contains(byte)) {
        let has_separator = part.last().is_some_and(|last| SEPARATORS.contains(last));
        let (path, separator) = part.split_at(part.len() - usize::from(has_separator));
        let real = if Area::is_seen_by_builds(path) { real_directories(as_path(path)) } else { BTreeSet::new() };
        if real.is_empty() {
            rewritten.extend(path);
        } else {
            rewritten.extend(colon_list(real).as_encoded_bytes());
        }
        rewritten.extend(separator);
    }
    rewritten
}

/// Returns the directories that the shared libraries of a mirror's directory really lie in.
fn real_directories(mirrored: &Path) -> BTreeSet<PathBuf> {
    if !mirrored.exists() {
        return BTreeSet::from_iter(same_place_in_toolkit(mirrored));
    }
    let libraries = list_directory(mirrored).into_iter().filter(|path| shared_name(path).is_some());
    libraries.filter_map(|library| Some(library.canonicalize().ok()?.parent()?.into())).collect()
}

/// Returns the path that a build would have named without the mirror. This is for a part that the toolkit lacks, such
/// as `extras/CUPTI`.
fn same_place_in_toolkit(mirrored: &Path) -> Option<PathBuf> {
    let mirror = mirrored.ancestors().find(|directory| directory.join("nvvm").is_symlink())?;
    let toolkit = mirror.join(mirror.join("nvvm").read_link().ok()?).parent()?.canonicalize().ok()?;
    Some(toolkit.join(mirrored.strip_prefix(mirror).ok()?))
}

/// Returns the shared libraries that a link takes from what `--nvcc=auto` fetched.
fn fetched_libraries(arguments: &[Word], environment: &Environment) -> BTreeSet<String> {
    let arguments: Vec<_> = arguments.iter().map(|argument| argument.to_bytes()).collect();
    let is_a_probe = arguments.iter().any(|argument| memmem::find(argument, b"cmTC_").is_some());
    if is_a_probe {
        return BTreeSet::new();
    }
    let mut directories: Vec<PathBuf> = Vec::new();
    for pair in arguments.windows(2) {
        let directory = if pair[0] == b"-L" { Some(pair[1]) } else { pair[1].strip_prefix(b"-L") };
        directories.extend(directory.map(|directory| as_path(directory).into()));
    }
    directories.extend(environment.get("LIBRARY_PATH").into_iter().flat_map(split_paths));
    let mut names = BTreeSet::new();
    for argument in arguments {
        let file = match argument.strip_prefix(b"-l") {
            Some(name) => find_library(name, &directories),
            None => shared_name(as_path(argument)).and_then(|_| as_path(argument).canonicalize().ok()),
        };
        // A stub stands for the driver's library, which the machine that runs the result has.
        let Some(file) = file else { continue };
        if Area::Fetched.is_named_in(path_bytes(&file))
            && shared_name(&file).is_some_and(|name| is_cuda_library(&name))
            && !file.with_file_name("").ends_with("stubs")
        {
            names.extend(shared_name(&file));
        }
    }
    names
}

fn find_library(name: &[u8], directories: &[PathBuf]) -> Option<PathBuf> {
    let file = [b"lib", name, b".so"].concat();
    directories.iter().find_map(|directory| directory.join(as_path(&file)).canonicalize().ok())
}

/// Returns `libcublas.so.12` for `libcublas.so.12.9.1`, and `None` for what is no shared library.
fn shared_name(path: &Path) -> Option<String> {
    let (stem, version) = path.file_name()?.to_str()?.split_once(".so")?;
    match version.split('.').collect::<Vec<_>>()[..] {
        [""] => Some(format!("{stem}.so")),
        ["", major, ..] => Some(format!("{stem}.so.{major}")),
        _ => None,
    }
}
