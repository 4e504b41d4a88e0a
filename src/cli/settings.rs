//! The options that every command with settings shares, made from the one list of keys.

use std::ffi::OsString;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, value_parser};

use crate::arch::Version;
use crate::causes::{Cause, Situation};
use crate::install::{Asker, InForce, InForceError};
use crate::os::{self, Environment};
use crate::policy::{Given, Key, Options, PyTorch, Source, Switch};
use crate::toolchain::{self, Build, ToolchainError};
use crate::toolkit::{self, FindError, Nvcc, python};

/// `-h` fits a screen without these, which `--help` has.
const SELDOM_NEEDED: [&str; 4] = ["intercept", "cuda-version", "cudart", "host-compiler"];

pub struct SettingOptions(pub Options);

impl SettingOptions {
    pub fn in_force(&self, environment: &Environment) -> Result<InForce, InForceError> {
        InForce::of(Asker::Command, &self.0, environment)
    }

    /// The settings for a new shim.
    pub fn for_install(&self, environment: &Environment) -> Result<InForce, InForceError> {
        let mut in_force = InForce::of(Asker::NewShim, &self.0, environment)?;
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
    build: Build,
    environment: &Environment,
) -> Result<Option<Nvcc>, NoCompiler> {
    let settings = &in_force.settings;
    if settings.takes_any_nvcc() {
        return Ok(None);
    }
    if settings.chooses_nvcc_itself() {
        return Ok(Some(toolchain::choose(settings, build, environment)?));
    }
    // The shim that is active may have supplements, which a search would not find.
    if let Some(nvcc) = in_force.has_sealed_compiler().then(|| in_force.compiler(environment).ok()).flatten() {
        return Ok(Some(nvcc));
    }
    match toolkit::find(settings.nvcc.as_deref(), || in_force.origin(Key::NVCC), environment) {
        Err(FindError::Nowhere) => {
            let packages = python::package_directories(build.program, environment);
            Ok(Some(toolkit::in_python_packages(&packages, environment).ok_or(FindError::Nowhere)?))
        }
        found => Ok(Some(found?)),
    }
}

/// Returns what to say if the active PyTorch would refuse the toolkit.
pub fn pytorch_mismatch(pytorch: &PyTorch, toolkit: Version) -> Option<String> {
    if !pytorch.refuses(toolkit) {
        return None;
    }
    let advice = Cause::NotPytorchsToolkit.advice(Situation::default())?;
    Some(format!("PyTorch is for CUDA {}, and nvcc is CUDA {toolkit}. {advice}", pytorch.cuda?))
}

#[derive(Debug, thiserror::Error)]
pub enum NoCompiler {
    #[error(transparent)]
    Find(#[from] FindError),
    #[error(transparent)]
    Toolchain(#[from] ToolchainError),
}

impl Args for SettingOptions {
    fn augment_args(command: Command) -> Command {
        let option = |name: &'static str, (value, help): (&'static str, &'static str)| {
            Arg::new(name)
                .long(name)
                .value_name(value)
                .help(help.split("\n\n").next().unwrap_or(help))
                .long_help(help)
                .hide_short_help(SELDOM_NEEDED.contains(&name))
                .value_parser(value_parser!(OsString))
                .help_heading("Settings (each also NVCC_SHIM_<NAME>)")
        };
        command
            .args(Key::ALL.iter().map(|key| option(key.name, (key.value_name, key.help))))
            .arg(option("config", ("FILE", "A TOML file of settings and [[rule]] entries")))
            .arg(option("easyconfig", ("NAME-VERSION", "Apply its [[easyconfig]], as the hooks do")).hide(true))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SettingOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let value = |name| matches.get_one::<OsString>(name).cloned();
        let given =
            Key::ALL.iter().filter_map(|&key| Some(Given { key, value: value(key.name)?, source: Source::Option }));
        let easyconfig = value("easyconfig").map(|name| name.to_string_lossy().into());
        Ok(Self(Options { config: value("config").map(Into::into), given: given.collect(), easyconfig }))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|options| *self = options)
    }
}
