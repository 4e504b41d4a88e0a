//! Finding the libraries that a file needs, and those that they need, in the loader's order.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::place::{Loaded, Place, interpreter_of};
use crate::binary::{LoadRole, SearchPath};
use crate::os::as_path;

/// They come with the driver of the machine that runs the file.
const DRIVERS_LIBRARIES: &str = "{libcuda.so*,libnvidia-*,libnvcuvid.so*,libnvoptix.so*}";

#[derive(Default)]
pub struct Closure {
    /// The file itself comes first.
    pub files: Vec<Loaded>,
    /// For each name that was looked for, its index in `files`.
    found: HashMap<String, Option<usize>>,
    pub missing: Vec<String>,
    pub needs_driver: bool,
    /// The highest number of libraries that any one name could stand for.
    pub choices: usize,
}

impl Closure {
    /// Where several libraries could be loaded for a name, `choice` says which to take. 0 is the search's own.
    pub fn of(file: &Loaded, choice: usize, place: &dyn Place) -> Self {
        let mut closure = Self { files: vec![file.clone()], choices: 1, ..Self::default() };
        let interpreter = interpreter_of(&file.path).filter(|_| file.dynamic.role != LoadRole::Program);
        let interpreter = interpreter.and_then(|path| place.open_program(&path));
        // For each file, the RPATHs of those that led to it.
        let mut inherited = vec![interpreter.as_ref().map(own_rpath).unwrap_or_default()];
        let mut next = 0;
        while let Some(user) = closure.files.get(next).cloned() {
            let rpath = [own_rpath(&user), inherited[next].clone()].concat();
            for name in &user.dynamic.needed {
                if fast_glob::glob_match(DRIVERS_LIBRARIES, name) {
                    closure.needs_driver = true;
                } else if !closure.found.contains_key(name) {
                    closure.add(name, candidates(name, &user, &rpath, place), choice);
                    inherited.resize(closure.files.len(), rpath.clone());
                }
            }
            next += 1;
        }
        closure
    }

    fn add(&mut self, name: &str, candidates: Vec<Loaded>, choice: usize) {
        self.choices = self.choices.max(candidates.len());
        let index = candidates.get(choice).or(candidates.last()).map(|library| {
            self.files.iter().position(|file| file.is_same_as(library)).unwrap_or_else(|| {
                self.files.push(library.clone());
                self.files.len() - 1
            })
        });
        if index.is_none() {
            self.missing.push(name.into());
        }
        self.found.insert(name.into(), index);
    }

    pub fn library(&self, name: &str) -> Option<&Loaded> {
        Some(&self.files[(*self.found.get(name)?)?])
    }
}

/// Returns the library that a program gets for `name`, whether it needs that itself or a module of its does.
pub fn library_of_program(name: &str, program: &Path, place: &dyn Place) -> Option<Loaded> {
    let program = place.open_program(program)?;
    search(name, &program, &own_rpath(&program), place)
}

/// Returns the libraries that could be loaded for a name, each once.
fn candidates(name: &str, user: &Loaded, rpath: &[PathBuf], place: &dyn Place) -> Vec<Loaded> {
    let found = search(name, user, rpath, place);
    let others = if found.is_some() { place.rivals(name) } else { place.copies(name) };
    let mut candidates = Vec::from_iter(found);
    for other in others {
        if other.dynamic.processor == user.dynamic.processor && !candidates.iter().any(|one| one.is_same_as(&other)) {
            candidates.push(other);
        }
    }
    candidates
}

/// Searches as `man ld.so` describes. `rpath` is that of `user` and of each file that led to it.
fn search(name: &str, user: &Loaded, rpath: &[PathBuf], place: &dyn Place) -> Option<Loaded> {
    if name.contains('/') {
        return place.open(&with_origin(name.as_bytes(), user));
    }
    let (rpath, runpath) = match &user.dynamic.search_path {
        SearchPath::Runpath(list) => (&[][..], directories(list, user)),
        _ => (rpath, Vec::new()),
    };
    let suits = |library: &Loaded| library.dynamic.processor == user.dynamic.processor;
    let directories = rpath.iter().chain(place.library_path()).chain(&runpath);
    let listed = directories.filter_map(|directory| place.open(&directory.join(name))).find(suits);
    listed.or_else(|| place.system_libraries(name).into_iter().find(suits))
}

fn own_rpath(file: &Loaded) -> Vec<PathBuf> {
    match &file.dynamic.search_path {
        SearchPath::Rpath(list) => directories(list, file),
        _ => Vec::new(),
    }
}

/// A relative directory depends on where the program is started, and is left out.
fn directories(list: &[u8], file: &Loaded) -> Vec<PathBuf> {
    let directories = list.split(|&byte| byte == b':').map(|directory| with_origin(directory, file));
    directories.filter(|directory| directory.is_absolute()).collect()
}

fn with_origin(path: &[u8], file: &Loaded) -> PathBuf {
    let path = as_path(path);
    match path.strip_prefix("$ORIGIN").or(path.strip_prefix("${ORIGIN}")) {
        Ok(rest) => file.path.with_file_name("").join(rest),
        Err(_) => path.into(),
    }
}
