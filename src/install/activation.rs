//! The variables that send every kind of build to an installed shim. docs/settings.md says what else each changes.

use std::env::split_paths;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use object::Object;

use super::Installed;
use super::gpu_variables::{self, Extensions};
use super::lookups::{self, COMPILERS, ROOTS, resolved, with_nvcc};
use crate::os::variables::FOLLOWS_PATH;
use crate::os::{Environment, colon_list};
use crate::policy::{PyTorch, torch};
use crate::toolkit::directory::{HEADER, LIBRARY, STAND_INS};
use crate::toolkit::{CCACHE_EXTRA_FILES, has_profile, is_shim, preload};

pub(super) type Variable = (&'static str, OsString);

#[derive(Default)]
pub struct Activation {
    /// Each goes to the front of a list that colons separate.
    pub(super) items: Vec<Variable>,
    pub(super) variables: Vec<Variable>,
}

/// Which builds are sent to the shim's toolkit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Redirect {
    /// All: the user has chosen the toolkit.
    Every,
    /// Only those that would have used it. Interception reaches the others.
    SameToolkit,
}

/// How a shim is to be used.
pub struct Usage<'a> {
    pub redirect: Redirect,
    /// The directory that builds are to take for the toolkit.
    pub cuda_home: &'a Path,
    /// The command that will run under it, if that is known, and the PyTorch that it would import.
    pub command: &'a [OsString],
    pub pytorch: Option<&'a PyTorch>,
}

impl Activation {
    pub fn of(installed: &Installed, usage: &Usage, environment: &Environment) -> Self {
        let mut outside = environment.clone();
        deactivate(&mut outside);
        let mut activation = Self::default();
        if let Some(compiler) = &installed.seal.compiler {
            activation.redirect(installed, &compiler.path, usage, &outside);
            if !compiler.supplements.library_roots.is_empty() {
                activation.offer_libraries(usage.cuda_home);
            }
        }
        if installed.seal.settings.intercepts() {
            activation.intercept(installed, &outside);
        }
        activation.tell_gpus(installed, usage, &outside);
        activation
    }

    /// CMake gives host code the include directory of the real toolkit, which lacks these libraries.
    fn offer_libraries(&mut self, mirror: &Path) {
        self.items.extend(["C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"].map(|name| (name, mirror.join("include").into())));
        self.items.push(("LIBRARY_PATH", mirror.join("lib").into()));
    }

    fn redirect(&mut self, installed: &Installed, nvcc: &Path, usage: &Usage, outside: &Environment) {
        let (directory, shim, is_for_every) =
            (&installed.directory, installed.shim(), usage.redirect == Redirect::Every);
        let is_redirected = |word: &Path| match resolved(word, outside) {
            Some(program) if program == nvcc || is_shim(&program) => true,
            Some(program) => is_for_every && has_profile(&program) && program.ends_with("nvcc"),
            None => is_for_every && word.ends_with("nvcc"),
        };
        // A variable that was not set would come before the place in which a build finds another toolkit.
        let may_add = is_for_every || lookups::leading_elsewhere(nvcc, outside).is_none();
        if may_add || lookups::on_path(outside).is_some_and(|program| is_redirected(&program)) {
            self.items.push(("PATH", directory.join("bin").into()));
            self.variables.extend((!is_for_every).then(|| (FOLLOWS_PATH, "1".into())));
        }
        for name in COMPILERS {
            let value = match outside.get(name) {
                Some(command) => with_nvcc(command, is_redirected, &shim),
                // It would beat a Makefile's `NVCC ?= nvcc -ccbin …`, flags and all.
                None if name == "NVCC" && !is_for_every => None,
                None => may_add.then(|| shim.clone().into()),
            };
            self.variables.extend(value.map(|value| (name, value)));
        }
        let is_set = |name: &&str| match outside.get(name) {
            Some(root) => is_for_every || is_redirected(&Path::new(root).join("bin/nvcc")),
            None => may_add,
        };
        self.variables.extend(ROOTS.into_iter().filter(is_set).map(|name| (name, usage.cuda_home.into())));
    }

    fn intercept(&mut self, installed: &Installed, outside: &Environment) {
        self.items.push((preload::VARIABLE, installed.directory.join(LIBRARY).into()));
        // For a program that sets AddressSanitizer's defaults itself, and so hides the library's.
        self.items.push(("ASAN_OPTIONS", "verify_asan_link_order=0".into()));
        // ccache in front of the real nvcc must hash the policy. The library sees to that call by call, if it can.
        let is_static = |program: PathBuf| {
            let bytes = std::fs::read(program).unwrap_or_default();
            object::File::parse(&*bytes).is_ok_and(|file| file.section_by_name(".interp").is_none())
        };
        if resolved("ccache".as_ref(), outside).is_some_and(is_static) {
            self.items.push((CCACHE_EXTRA_FILES, installed.directory.join(HEADER).into()));
        }
    }

    fn tell_gpus(&mut self, installed: &Installed, usage: &Usage, outside: &Environment) {
        let settings = &installed.seal.settings;
        let lists = settings.general.policy().and_then(|policy| torch::Lists::new(&policy, usage.pytorch, outside));
        let toolkit = installed.seal.compiler.as_ref().map(|compiler| compiler.release.version);
        let extensions = match usage.pytorch {
            Some(pytorch) if pytorch.is_for_cpu_alone => Extensions::Cannot,
            Some(pytorch) if toolkit.is_some_and(|toolkit| pytorch.refuses(toolkit)) => Extensions::Cannot,
            _ => Extensions::CanUseCuda,
        };
        let mut shown = gpu_variables::for_gpus(&settings.shown_gpus(), extensions);
        if !shown.is_empty() {
            self.items.insert(0, ("PATH", installed.directory.join(STAND_INS).into()));
        }
        // In some projects the variable would beat the user's own option, such as -DTCNN_CUDA_ARCHITECTURES.
        let is_in_command =
            |name: &str| usage.command.iter().any(|word| word.to_string_lossy().contains(&format!("-D{name}")));
        shown.retain(|(name, _)| !outside.has(name) && !is_in_command(name));
        let all = lists.iter().flat_map(torch::Lists::variables).chain(shown);
        self.variables.extend(all.map(|(name, value)| (name, value.into())));
    }

    pub fn apply(&self, environment: &mut Environment) {
        deactivate(environment);
        for (name, item) in &self.items {
            // An unset PATH means the system's default, which must stay within reach.
            let old = environment.get(name).or((*name == "PATH").then_some("/usr/bin:/bin".as_ref()));
            let rest = old.into_iter().flat_map(split_paths).map(OsString::from).filter(|old| old != item);
            environment.set(name, colon_list([item.clone()].into_iter().chain(rest)));
        }
        self.variables.iter().for_each(|(name, value)| environment.set(name, value));
    }
}

/// Undoes an earlier activation, whose shim would otherwise keep some of the calls.
fn deactivate(environment: &mut Environment) {
    let outer = Installed::active(environment).ok().flatten();
    edit_list(environment, "PATH", |directory| (!directory.ends_with(STAND_INS)).then_some(directory));
    edit_list(environment, CCACHE_EXTRA_FILES, |file| (!file.ends_with(HEADER)).then_some(file));
    preload::remove(environment);
    environment.unset(FOLLOWS_PATH);
    let Some(outer) = outer else { return };
    for (name, value) in gpu_variables::for_gpus(&outer.seal.settings.shown_gpus(), Extensions::CanUseCuda) {
        if environment.get(name).is_some_and(|present| *present == *value) {
            environment.unset(name);
        }
    }
    let Some(compiler) = &outer.seal.compiler else { return };
    let bin = compiler.path.parent().unwrap_or(&compiler.path);
    let is_outers = |path: &Path| path.canonicalize().is_ok_and(|path| path.starts_with(&outer.directory));
    for (names, real) in [(COMPILERS, compiler.path.as_path()), (ROOTS, bin.parent().unwrap_or(bin))] {
        for name in names {
            if let Some(value) = environment.get(name).and_then(|value| with_nvcc(value, is_outers, real)) {
                environment.set(name, value);
            }
        }
    }
    edit_list(environment, "PATH", |directory| Some(if is_outers(&directory) { bin.into() } else { directory }));
}

fn edit_list(environment: &mut Environment, name: &str, edit: impl Fn(PathBuf) -> Option<PathBuf>) {
    if let Some(list) = environment.get(name) {
        environment.set(name, colon_list(split_paths(list).filter_map(edit)));
    }
}
