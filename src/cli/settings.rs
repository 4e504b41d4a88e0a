//! The options for the settings, which several commands share. They are made from the table of keys.

use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, value_parser};

use crate::causes::{Cause, Situation};
use crate::loader;
use crate::os::{self, Environment};
use crate::settings::{GivenSetting, InForce, InForceError, Key, Options, Purpose, SettingOrigin, Settings, Switch};
use crate::text::shown_path;
use crate::toolkit::auto::{self, AutoError};
use crate::toolkit::{self, FindError, HostCompiler, Nvcc, PyTorch, PythonPath};

/// Only `--help` lists these, so that `-h` fits on a screen.
const SELDOM_NEEDED: [&str; 5] = ["libraries", "intercept", "cuda-version", "cudart", "host-compiler"];

pub struct SettingOptions(pub Options);

impl SettingOptions {
    pub fn in_force(&self, environment: &Environment) -> Result<InForce, InForceError> {
        InForce::of(Purpose::Command, &self.0, environment)
    }

    /// Returns the settings for a new shim, and warns of any mistakes in them.
    pub fn for_install(&self, environment: &Environment) -> Result<InForce, InForceError> {
        let mut in_force = InForce::of(Purpose::Install, &self.0, environment)?;
        in_force.settings.repair.get_or_insert(Switch::On);
        in_force.warnings.iter().for_each(os::warn);
        if !in_force.settings.names_targets() {
            os::warn("no targets are set, so builds keep their own. Give --cuda-compute-capabilities.");
        }
        Ok(in_force)
    }
}

/// Returns the compiler for a new shim, or `None` under `nvcc = "any"`.
pub fn compiler_to_install(
    in_force: &InForce,
    python: &PythonPath,
    environment: &Environment,
) -> Result<Option<Nvcc>, NoCompiler> {
    let settings = &in_force.settings;
    if settings.takes_any_nvcc() {
        return Ok(None);
    }
    if settings.chooses_nvcc_itself() {
        return Ok(Some(auto::choose(&settings.requirements(), python, environment)?));
    }
    let mut nvcc = named_or_found(in_force, python, environment)?;
    if let Some(libraries) = settings.libraries.as_ref().filter(|libraries| !libraries.is_none()) {
        auto::complete(&mut nvcc, libraries, python, environment)?;
    }
    Ok(Some(nvcc))
}

fn named_or_found(in_force: &InForce, python: &PythonPath, environment: &Environment) -> Result<Nvcc, FindError> {
    // The shim that is active may have supplements, which a search would not find.
    if in_force.has_sealed_compiler()
        && let Ok(nvcc) = in_force.compiler(environment)
    {
        return Ok(nvcc);
    }
    match toolkit::find(in_force.settings.nvcc.as_deref(), || in_force.origin(Key::NVCC), environment) {
        Err(FindError::Nowhere) => toolkit::in_python_packages(python, environment).ok_or(FindError::Nowhere),
        found => found,
    }
}

/// Returns what to say if the active PyTorch would refuse the toolkit that it finds, or the C++ compiler.
pub fn pytorch_mismatch(pytorch: &PyTorch, environment: &Environment) -> Option<String> {
    let nvcc = PyTorch::nvcc(environment)?;
    let (own, toolkit) = (pytorch.cuda?, nvcc.version(environment).ok()?);
    if pytorch.refuses(toolkit) {
        let advice = Cause::NotPytorchsToolkit.advice(Situation::default())?;
        let source = if environment.has("CUDA_HOME") { ", by CUDA_HOME" } else { "" };
        return Some(format!("PyTorch is for CUDA {own}, and nvcc is CUDA {toolkit}{source}. {advice}"));
    }
    let cxx = pytorch.refused_cxx(toolkit, environment)?;
    let advice = Cause::NotPytorchsCompiler.advice(Situation::default())?;
    Some(format!("{} is GCC {}. {advice}", shown_path(&cxx.path), cxx.version))
}

/// Returns what to say if a C++ compiler of the build has a newer libstdc++ than its Python loads.
pub fn libstdcxx_mismatch(settings: &Settings, program: Option<&Path>, environment: &Environment) -> Option<String> {
    let python = PythonPath::interpreter(program, environment)?;
    let cxx = toolkit::words_of_command(environment.get("CXX").unwrap_or("c++".as_ref())).pop();
    let names = cxx.into_iter().chain(settings.host_compiler.as_deref().map(Path::new));
    let mut compilers = names.filter_map(|name| HostCompiler::program(name, environment));
    compilers.find_map(|compiler| loader::newer_libstdcxx(&compiler, &python, environment))
}

#[derive(Debug, thiserror::Error)]
pub enum NoCompiler {
    #[error(transparent)]
    Find(#[from] FindError),
    #[error(transparent)]
    Auto(#[from] AutoError),
}

/// Declares the option for one setting. `-h` shows the first paragraph of `help`, and `--help` all of it.
fn option(name: &'static str, value_name: &'static str, help: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .value_name(value_name)
        .help(help.split("\n\n").next().unwrap_or(help))
        .long_help(help)
        .hide_short_help(SELDOM_NEEDED.contains(&name))
        .value_parser(value_parser!(OsString))
        .help_heading("Settings (each also NVCC_SHIM_<NAME>)")
}

impl Args for SettingOptions {
    fn augment_args(command: Command) -> Command {
        command
            .args(Key::ALL.iter().map(|key| option(key.name, key.value_name, key.help)))
            .mut_arg(Key::CAPABILITIES.name, |option| option.visible_alias(Key::GPUS_OPTION))
            .arg(option("config", "FILE", "A TOML file of settings and [[rule]] entries"))
            .arg(option("easyconfig", "NAME-VERSION", "Apply its [[easyconfig]], as the hooks do").hide(true))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SettingOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Vec::new();
        for &key in Key::ALL {
            if let Some(value) = matches.get_one::<OsString>(key.name) {
                given.push(GivenSetting { key, value: value.clone(), source: SettingOrigin::Option });
            }
        }
        let config = matches.get_one::<OsString>("config").map(Into::into);
        let easyconfig = matches.get_one::<OsString>("easyconfig").map(|name| name.to_string_lossy().into());
        Ok(Self(Options { config, given, easyconfig }))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|options| *self = options)
    }
}
