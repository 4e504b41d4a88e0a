//! The variables that send every kind of build to an installed shim. docs/running.md lists them.

use std::env::split_paths;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use object::Object;

use super::gpu_variables::{self, Extensions};
use crate::arch::Version;
use crate::os::preload::LIBRARY;
use crate::os::variables::FOLLOWS_PATH;
use crate::os::{Environment, as_path, colon_list, path_bytes, preload};
use crate::settings::{Installed, torch};
use crate::store::shim_directory::{HEADER, PYTHON_MODULES, STAND_INS};
use crate::toolkit::{
    self, CCACHE_EXTRA_FILES, Place, PlaceKind, PyTorch, is_real_nvcc, is_shim, resolved, words_of_command,
};

pub(super) type Variable = (&'static str, OsString);

/// The search paths that get a completed toolkit. No program may load a stub.
const OFFERED: [(&str, &[&str]); 4] = [
    ("C_INCLUDE_PATH", &["include"]),
    ("CPLUS_INCLUDE_PATH", &["include", "include/cccl"]),
    ("LIBRARY_PATH", &["lib", "lib/stubs"]),
    ("LD_LIBRARY_PATH", &["lib"]),
];

#[derive(Default)]
pub struct Activation {
    /// Each of these goes to the front of a colon-separated list.
    pub(super) items: Vec<Variable>,
    /// Each of these goes to the end of one.
    pub(super) last_items: Vec<Variable>,
    pub(super) variables: Vec<Variable>,
}

/// Which builds are sent to the shim's toolkit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Redirect {
    /// All builds, because the user has chosen the toolkit.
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
    /// Works out the variables that send a build's nvcc calls to an installed shim.
    pub fn of(installed: &Installed, usage: &Usage, environment: &Environment) -> Self {
        let mut outside = environment.clone();
        deactivate(&mut outside);
        let mut activation = Self::default();
        if let Some(compiler) = &installed.seal.compiler {
            activation.redirect(installed, &compiler.path, usage, &outside);
            if compiler.supplements.is_completed {
                activation.offer_toolkit(&installed.directory);
            }
            activation.variables.extend(compiler.supplements.cxx_for_pytorch.iter().map(|cxx| ("CXX", cxx.into())));
        }
        if installed.seal.settings.intercepts() {
            activation.intercept(installed, &outside);
        }
        activation.tell_gpus(installed, usage, &outside);
        activation
    }

    /// Lets the host compiler and the loader find the toolkit with no flag, after every directory of the user's.
    ///
    /// This never names the toolkit's own directories. CMake would leave out the flags for those, and its build would
    /// then fail outside `run`.
    fn offer_toolkit(&mut self, shim_directory: &Path) {
        for (name, places) in OFFERED {
            let directories = places.iter().map(|place| shim_directory.join(place)).filter(|path| path.exists());
            self.last_items.extend(directories.map(|directory| (name, directory.into())));
        }
    }

    /// Points `PATH`, and the variables that name nvcc or its toolkit, at the shim.
    fn redirect(&mut self, installed: &Installed, nvcc: &Path, usage: &Usage, outside: &Environment) {
        let shim = installed.shim();
        let is_for_every = usage.redirect == Redirect::Every;
        // Setting a variable that was unset could take a build away from another toolkit that it would have found.
        let may_add = is_for_every || toolkit::leading_elsewhere(nvcc, outside).is_none();
        if may_add
            || toolkit::first_on_path(outside).is_some_and(|program| usage.redirect.covers(&program, nvcc, outside))
        {
            self.items.push(("PATH", installed.directory.join("bin").into()));
            if !is_for_every {
                self.variables.push((FOLLOWS_PATH, "1".into()));
            }
        }
        for name in Place::redirected_variables(PlaceKind::Command) {
            let value = match outside.get(name) {
                Some(command) => with_nvcc(command, |word| usage.redirect.covers(word, nvcc, outside), &shim),
                // It would override a Makefile's `NVCC ?= nvcc -ccbin …`, and drop those flags.
                None if name == "NVCC" && !is_for_every => None,
                None if may_add => Some(shim.clone().into()),
                None => None,
            };
            if let Some(value) = value {
                self.variables.push((name, value));
            }
        }
        for name in Place::redirected_variables(PlaceKind::Root) {
            let is_redirected = match outside.get(name) {
                Some(root) => is_for_every || usage.redirect.covers(&Path::new(root).join("bin/nvcc"), nvcc, outside),
                None => may_add,
            };
            if is_redirected {
                self.variables.push((name, usage.cuda_home.into()));
            }
        }
    }

    /// Adds the variables that preload the library, which catches an nvcc that is called by its full path.
    fn intercept(&mut self, installed: &Installed, outside: &Environment) {
        self.items.push((preload::VARIABLE, installed.directory.join(LIBRARY).into()));
        // The library sets this as a default too, but a program may have its own defaults, which hide the library's.
        self.items.push(("ASAN_OPTIONS", "verify_asan_link_order=0".into()));
        // ccache in front of the real nvcc must hash the policy. The library arranges that for each call, but it cannot
        // get into a static program.
        if resolved("ccache".as_ref(), outside).is_some_and(|ccache| is_statically_linked(&ccache)) {
            self.items.push((CCACHE_EXTRA_FILES, installed.directory.join(HEADER).into()));
        }
    }

    /// Sets the variables by which projects learn which GPUs there are.
    fn tell_gpus(&mut self, installed: &Installed, usage: &Usage, outside: &Environment) {
        let settings = &installed.seal.settings;
        let lists = settings.general.policy().and_then(|policy| torch::Lists::new(&policy, usage.pytorch, outside));
        let extensions = match usage.pytorch {
            Some(pytorch) if pytorch.is_for_cpu_alone => Extensions::Cannot,
            Some(pytorch)
                if self.pytorchs_toolkit(installed, outside).is_some_and(|toolkit| pytorch.refuses(toolkit)) =>
            {
                Extensions::Cannot
            }
            _ => Extensions::CanUseCuda,
        };
        let mut shown = gpu_variables::for_gpus(&settings.shown_gpus(), extensions);
        if !shown.is_empty() {
            self.items.insert(0, ("PATH", installed.directory.join(STAND_INS).into()));
            if extensions == Extensions::CanUseCuda {
                self.items.push(("PYTHONPATH", installed.directory.join(PYTHON_MODULES).into()));
            }
        }
        // In some projects the variable would override the user's own option, such as -DTCNN_CUDA_ARCHITECTURES.
        shown.retain(|(name, _)| !outside.has(name) && !defines(usage.command, name));
        let all = lists.iter().flat_map(torch::Lists::variables).chain(shown);
        self.variables.extend(all.map(|(name, value)| (name, value.into())));
    }

    /// Returns the version of the toolkit that PyTorch will find. That is the shim's, unless `CUDA_HOME` leads elsewhere.
    fn pytorchs_toolkit(&self, installed: &Installed, outside: &Environment) -> Option<Version> {
        if self.variables.iter().any(|&(name, _)| name == Place::CUDA_HOME.name) {
            return installed.seal.compiler.as_ref().map(|compiler| compiler.release.version);
        }
        PyTorch::nvcc(outside)?.version(outside).ok()
    }

    /// Sets the variables in `environment`, in place of those of any other shim directory.
    pub fn apply(&self, environment: &mut Environment) {
        deactivate(environment);
        for (name, item) in &self.items {
            let old = match environment.get(name) {
                // An unset PATH means the system's default, which must stay within reach.
                None if *name == "PATH" => Some("/usr/bin:/bin".as_ref()),
                old => old,
            };
            let rest = old.into_iter().flat_map(split_paths).map(OsString::from).filter(|old| old != item);
            environment.set(name, colon_list([item.clone()].into_iter().chain(rest)));
        }
        for (name, item) in &self.last_items {
            environment.append(name, item);
        }
        for (name, value) in &self.variables {
            environment.set(name, value);
        }
    }
}

impl Redirect {
    /// Returns true if the program that `word` names is to be replaced by the shim for `nvcc`.
    fn covers(self, word: &Path, nvcc: &Path, environment: &Environment) -> bool {
        match resolved(word, environment) {
            Some(program) if program == nvcc || is_shim(&program) => true,
            Some(program) => self == Self::Every && is_real_nvcc(&program),
            None => self == Self::Every && word.ends_with("nvcc"),
        }
    }
}

fn is_statically_linked(program: &Path) -> bool {
    let bytes = std::fs::read(program).unwrap_or_default();
    object::File::parse(&*bytes).is_ok_and(|file| file.section_by_name(".interp").is_none())
}

fn defines(command: &[OsString], name: &str) -> bool {
    command.iter().any(|word| word.to_string_lossy().contains(&format!("-D{name}")))
}

/// Undoes an earlier activation, whose shim would otherwise keep some of the calls.
fn deactivate(environment: &mut Environment) {
    let outer = Installed::active(environment).ok().flatten();
    edit_list(environment, "PATH", |directories| directories.retain(|directory| !directory.ends_with(STAND_INS)));
    edit_list(environment, "PYTHONPATH", |directories| {
        directories.retain(|directory| !directory.ends_with(PYTHON_MODULES))
    });
    edit_list(environment, CCACHE_EXTRA_FILES, |files| files.retain(|file| !file.ends_with(HEADER)));
    preload::remove(environment);
    environment.unset(FOLLOWS_PATH);
    let Some(outer) = outer else { return };
    for (name, value) in gpu_variables::for_gpus(&outer.seal.settings.shown_gpus(), Extensions::CanUseCuda) {
        if environment.get(name).is_some_and(|present| *present == *value) {
            environment.unset(name);
        }
    }
    for (name, _) in OFFERED {
        edit_list(environment, name, |directories| {
            directories.retain(|directory| !is_offered_by(directory, &outer.directory))
        });
    }
    let Some(compiler) = &outer.seal.compiler else { return };
    let bin = compiler.path.parent().unwrap_or(&compiler.path);
    for (kind, real) in [(PlaceKind::Command, compiler.path.as_path()), (PlaceKind::Root, bin.parent().unwrap_or(bin))]
    {
        for name in Place::redirected_variables(kind) {
            let Some(old) = environment.get(name) else { continue };
            if let Some(value) = with_nvcc(old, |path| lies_in(path, &outer.directory), real) {
                environment.set(name, value);
            }
        }
    }
    edit_list(environment, "PATH", |directories| {
        for directory in directories.iter_mut().filter(|directory| lies_in(directory, &outer.directory)) {
            *directory = bin.into();
        }
    });
}

/// A directory such as `include/cccl` is itself a link, so only its parent can show where it lies.
fn is_offered_by(directory: &Path, shim_directory: &Path) -> bool {
    directory.parent().is_some_and(|parent| lies_in(parent, shim_directory))
}

fn lies_in(path: &Path, directory: &Path) -> bool {
    path.canonicalize().is_ok_and(|path| path.starts_with(directory))
}

fn edit_list(environment: &mut Environment, name: &str, edit: impl FnOnce(&mut Vec<PathBuf>)) {
    if let Some(list) = environment.get(name) {
        let mut items: Vec<_> = split_paths(list).collect();
        edit(&mut items);
        if items.is_empty() { environment.unset(name) } else { environment.set(name, colon_list(items)) }
    }
}

/// Returns the command with its nvcc replaced by `new`, or `None` if it has no nvcc. Wrappers and flags stay.
fn with_nvcc(command: &OsStr, is_nvcc: impl Fn(&Path) -> bool, new: &Path) -> Option<OsString> {
    let mut words: Vec<_> = words_of_command(command).into_iter().map(|word| path_bytes(word).to_vec()).collect();
    let index = words.iter().position(|word| is_nvcc(as_path(word)))?;
    words[index] = match words.len() {
        1 => path_bytes(new).into(),
        _ => shlex::bytes::try_quote(path_bytes(new)).ok()?.into(),
    };
    Some(OsString::from_vec(words.join(&b' ')))
}
