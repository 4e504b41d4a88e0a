//! The C++ compilers of this machine.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::env::split_paths;
use std::path::{Path, PathBuf};

use crate::arch::Version;
use crate::os::supervise::Command;
use crate::os::{Environment, list_directory, os_word};

const NAMES: &str = "{g++,clang++,g++-[0-9]*,clang++-[0-9]*,*-linux-gnu-g++}";

pub struct HostCompiler {
    pub path: PathBuf,
    pub version: Version,
}

impl HostCompiler {
    /// Asks a compiler for its version. `name` is what `-ccbin` takes: a program, or the directory of gcc.
    pub fn named(name: &Path, environment: &Environment) -> Option<Self> {
        let path = Self::program(name, environment)?;
        let question = Command::new(vec![os_word(&path), c"-dumpfullversion", c"-dumpversion"], environment.clone());
        let answer = question.output().ok()?.stdout;
        let mut numbers = str::from_utf8(&answer).ok()?.trim().split('.').map(str::parse);
        Some(Self { path, version: Version(numbers.next()?.ok()?, numbers.next().and_then(Result::ok).unwrap_or(0)) })
    }

    /// Returns the program that nvcc runs for this value of `-ccbin`, or `None` if there is none.
    pub fn program(name: &Path, environment: &Environment) -> Option<PathBuf> {
        let program = if name.is_dir() { &name.join("gcc") } else { name };
        which::which_in(program, environment.get("PATH"), ".").ok()
    }

    /// Returns those on `PATH`: GCC before clang, and the newest of each first.
    pub fn on_path(environment: &Environment) -> Vec<Self> {
        let directories = environment.get("PATH").into_iter().flat_map(split_paths);
        let mut paths: Vec<_> = directories.flat_map(|directory| list_directory(&directory)).collect();
        paths.retain(|path| fast_glob::glob_match(NAMES, path.file_name().unwrap_or_default().as_encoded_bytes()));
        // A cross compiler has such a name too.
        paths.retain(|path| !name_of(path).contains("-linux-") || name_of(path).starts_with(std::env::consts::ARCH));
        let mut seen = BTreeSet::new();
        paths.retain(|path| path.canonicalize().is_ok_and(|real| real.ends_with("ccache") || seen.insert(real)));
        let mut compilers: Vec<_> = paths.iter().filter_map(|path| Self::named(path, environment)).collect();
        compilers.sort_by_key(|compiler| (compiler.is_clang(), Reverse(compiler.version)));
        compilers
    }

    pub fn is_clang(&self) -> bool {
        self.path.canonicalize().iter().chain([&self.path]).any(|path| name_of(path).contains("clang"))
    }
}

fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}
