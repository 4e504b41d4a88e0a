//! The options that every command with settings shares, made from the one list of keys.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, value_parser};

use crate::os::{self, Environment};
use crate::policy::{Given, Key, Layers, SettingError, Settings, Source};
use crate::shim::find_nvcc;
use crate::toolkit::{self, Nvcc};

pub struct SettingOptions {
    config: Option<PathBuf>,
    given: Vec<Given>,
}

impl SettingOptions {
    pub fn layers(&self, environment: &Environment) -> Result<Layers, SettingError> {
        Layers::gather(self.given.clone(), self.config.as_deref(), environment)
    }

    /// The settings to seal, with `native` resolved, and their compiler.
    pub fn for_install(&self, environment: &Environment) -> Result<(Settings, Nvcc), Box<dyn std::error::Error>> {
        let layers = self.layers(environment)?;
        let mut settings = layers.settings()?;
        let nvcc = find_nvcc(&layers, &settings, environment)?;
        settings.resolve_native(|| toolkit::visible_gpus(Some(&nvcc.path)))?;
        if !settings.choices().any(|choice| choice.has_lists()) {
            os::warn("no targets are set, so builds keep their own; give --cuda-compute-capabilities");
        }
        Ok((settings, nvcc))
    }
}

fn help(key: Key) -> (&'static str, &'static str) {
    match key {
        Key::Capabilities => {
            ("LIST", "SASS targets, such as 8.0,9.0a,10.0f; native is every visible GPU [default: the build's own]")
        }
        Key::Ptx => ("LIST", "PTX targets, highest or none [default: none; highest with native]"),
        Key::OnConflict => (
            "MODE",
            "When the build names other targets: replace, narrow, merge, keep, try, error or force [default: replace]",
        ),
        Key::Nvcc => {
            ("PATH", "The real compiler [default: the first on PATH, then under CUDA_HOME, CUDA_PATH, /usr/local/cuda]")
        }
        Key::CudaVersion => ("VERSION", "Refuse any other toolkit, such as 12 or 12.9"),
        Key::MinDriver => ("VERSION", "Refuse SASS that this driver cannot load; warn of PTX that it cannot compile"),
        Key::Cudart => ("KIND", "The default for -cudart: static, shared or none"),
        Key::HostCompiler => ("PATH", "The default for -ccbin"),
        Key::Launcher => ("COMMAND", "A cache to run behind the shim, such as ccache or sccache"),
        Key::Journal => ("FILE", "The file that gets one JSON line per call, and that verify takes exceptions from"),
    }
}

impl Args for SettingOptions {
    fn augment_args(command: Command) -> Command {
        let option = |name: &'static str, (value, help): (&'static str, &'static str)| {
            Arg::new(name)
                .long(name)
                .value_name(value)
                .help(help)
                .value_parser(value_parser!(OsString))
                .help_heading("Settings (each also NVCC_SHIM_<NAME>)")
        };
        command
            .args(Key::ALL.map(|key| option(key.name(), help(key))))
            .arg(option("config", ("FILE", "A TOML file of settings and [[rule]] entries")))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SettingOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let value = |name| matches.get_one::<OsString>(name).cloned();
        let given = Key::ALL
            .into_iter()
            .filter_map(|key| Some(Given { key, value: value(key.name())?, source: Source::Option }));
        Ok(Self { config: value("config").map(Into::into), given: given.collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|options| *self = options)
    }
}
