//! Whether a file loads. It fails only if it would fail whatever the program has loaded before it.

use std::collections::HashMap;
use std::sync::Arc;

use super::closure::Closure;
use super::failure::{Failure, is_pytorchs_library, is_pytorchs_symbol};
use super::place::{Loaded, Place};
use crate::binary::{Dynamic, Import, LoadRole};
use crate::toolkit::is_cuda_library;
use crate::verdict::LoadFailure;

/// Python has loaded the first two, and some package often makes the others global.
const ALWAYS_LOADED: [&str; 2] = ["libc.so.6", "libm.so.6"];
const OFTEN_LOADED: [&str; 4] = ["libstdc++.so.6", "libgcc_s.so.1", "libgomp.so.1", "libz.so.1"];

pub enum Loadability {
    Loads,
    Fails(LoadFailure),
    /// With the reason, as a clause.
    Unknown(String),
}

enum Finding {
    Certain(Failure),
    /// Whatever loads the file may supply what is missing.
    Doubtful(Failure),
    NoSymbols(String),
}

struct Judge<'a> {
    place: &'a dyn Place,
    /// For a file and the libraries that it names, the imports that none of those defines. Many files share a library.
    left_over: HashMap<Vec<*const Dynamic>, Vec<usize>>,
}

/// Returns for each of the files whether it loads.
pub fn loadability_of_each(files: &[Loaded], place: &dyn Place) -> Vec<Loadability> {
    let mut judge = Judge { place, left_over: HashMap::new() };
    let mut results = Vec::new();
    let mut known_to_load = Vec::new();
    for file in files {
        let closure = Closure::of(file, 0, place);
        let result = judge.loadability(&closure);
        if matches!(result, Loadability::Loads) {
            known_to_load.extend(closure.files);
        }
        results.push(result);
    }
    // A library may count on the libraries of the file that loads it.
    for (file, result) in files.iter().zip(&mut results) {
        if known_to_load.iter().any(|known| known.is_same_as(file)) {
            *result = Loadability::Loads;
        }
    }
    results
}

impl Judge<'_> {
    /// Starts from the search's own choices, and then tries each other library that a name could stand for.
    fn loadability(&mut self, first: &Closure) -> Loadability {
        let file = &first.files[0];
        let mut findings = vec![self.finding(first)];
        for choice in 1..first.choices {
            findings.push(self.finding(&Closure::of(file, choice, self.place)));
        }
        let is_certain = |failure: &Failure| {
            findings
                .iter()
                .all(|other| matches!(other, Some(Finding::Certain(same)) if same.subject() == failure.subject()))
        };
        match findings.iter().flatten().next() {
            None => Loadability::Loads,
            Some(Finding::Certain(failure)) if is_certain(failure) => Loadability::Fails(failure.explained(file)),
            Some(Finding::Certain(failure)) => Loadability::Unknown(format!(
                "{}, but another library of the same name may be loaded",
                failure.explained(file).why
            )),
            Some(Finding::Doubtful(failure)) => {
                Loadability::Unknown(format!("{}, unless the program supplies that", failure.explained(file).why))
            }
            Some(Finding::NoSymbols(name)) => Loadability::Unknown(format!("{name} has no table of sections")),
        }
    }

    /// Returns the first certain failure, or else the first doubt.
    fn finding(&mut self, closure: &Closure) -> Option<Finding> {
        let file = &closure.files[0];
        // Nothing that loads such a file gives it more than the environment has.
        let uses_pytorch = file.dynamic.needed.iter().any(|name| is_pytorchs_library(name));
        let stands_alone = self.place.is_self_contained() && (file.dynamic.role != LoadRole::Library || uses_pytorch);
        if let Some(name) = closure.missing.iter().find(|name| stands_alone || is_cuda_library(name)) {
            return Some(Finding::Certain(Failure::Library(name.clone())));
        }
        if let Some(failure) = closure.files.iter().find_map(|user| missing_version(user, closure)) {
            return Some(Finding::Certain(failure));
        }
        if let Some(name) = closure.missing.first() {
            return Some(Finding::Doubtful(Failure::Library(name.clone())));
        }
        if let Some(stripped) = closure.files.iter().find(|file| file.dynamic.symbols.is_none()) {
            return Some(Finding::NoSymbols(stripped.name()));
        }
        let mut doubt = None;
        for user in &closure.files {
            for import in self.undefined(user, closure) {
                let failure = Failure::Symbol { name: import.name.to_string(), user: user.clone() };
                if self.cannot_be_supplied(import, closure, stands_alone) {
                    return Some(Finding::Certain(failure));
                }
                doubt.get_or_insert(Finding::Doubtful(failure));
            }
        }
        doubt
    }

    /// Returns the imports of one file that neither the closure, the driver nor Python defines.
    fn undefined<'l>(&mut self, user: &'l Loaded, closure: &Closure) -> Vec<&'l Import> {
        let Some(symbols) = &user.dynamic.symbols else { return Vec::new() };
        let named: Vec<_> = user.dynamic.needed.iter().filter_map(|name| closure.library(name)).collect();
        let key = [user].iter().chain(&named).map(|file| Arc::as_ptr(&file.dynamic)).collect();
        let left_over = self.left_over.entry(key).or_insert_with(|| {
            let is_defined =
                |index: usize| named.iter().any(|library| library.dynamic.defines(&symbols.imports[index]));
            (0..symbols.imports.len()).filter(|&index| !is_defined(index)).collect()
        });
        let mut imports: Vec<_> = left_over.iter().map(|&index| &symbols.imports[index]).collect();
        imports.retain(|import| {
            let is_given = is_pythons(&import.name) || (closure.needs_driver && is_drivers(&import.name));
            !is_given && !any_defines(&closure.files, import) && !self.is_in_any(&ALWAYS_LOADED, import)
        });
        imports
    }

    /// Returns true if no library that the program may have loaded before defines the symbol.
    fn cannot_be_supplied(&self, import: &Import, closure: &Closure, stands_alone: bool) -> bool {
        // A version ties the symbol to one library.
        if import.wanted.has_version() {
            return true;
        }
        let has_pytorch = closure.files.iter().any(|file| is_pytorchs_library(&file.name()));
        let is_pytorchs = has_pytorch && is_pytorchs_symbol(&import.name);
        if !is_pytorchs && (!stands_alone || is_drivers(&import.name) || self.is_in_any(&OFTEN_LOADED, import)) {
            return false;
        }
        let mut libraries = self.place.libraries();
        libraries.retain(|library| !is_pytorchs || is_pytorchs_library(&library.name()));
        // Another copy of a library in the closure is one of the other choices, and never loaded beside it.
        libraries
            .retain(|library| closure.library(library.dynamic.soname.as_ref().unwrap_or(&library.name())).is_none());
        !any_defines(&libraries, import)
    }

    fn is_in_any(&self, names: &[&str], import: &Import) -> bool {
        let mut libraries = names.iter().flat_map(|name| [self.place.system_libraries(name), self.place.copies(name)]);
        libraries.any(|libraries| any_defines(&libraries, import))
    }
}

fn any_defines(files: &[Loaded], import: &Import) -> bool {
    files.iter().any(|file| file.dynamic.defines(import))
}

fn missing_version(user: &Loaded, closure: &Closure) -> Option<Failure> {
    user.dynamic.symbols.as_ref()?.needed_versions.iter().find_map(|needed| {
        let library = closure.library(&needed.library)?;
        let defined = &library.dynamic.symbols.as_ref()?.defined_versions;
        // Of a library with no versions at all, the loader only warns.
        let is_missing = !defined.is_empty() && !defined.contains(&needed.version);
        is_missing.then(|| Failure::Version {
            version: needed.version.clone(),
            user: user.clone(),
            library: library.clone(),
        })
    })
}

fn is_pythons(symbol: &str) -> bool {
    symbol.trim_start_matches('_').starts_with("Py")
}

fn is_drivers(symbol: &str) -> bool {
    fast_glob::glob_match("{cu,cuvid,nvml,NvEncode}[A-Z]*", symbol)
}
