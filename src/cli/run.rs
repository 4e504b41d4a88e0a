use std::ffi::OsString;

use super::Outcome;
use super::settings::SettingOptions;
use crate::install::{Activation, ensure_installed};
use crate::os::{self, Environment, os_word, variables};
use crate::policy::{Key, Layers};

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    settings: SettingOptions,
    /// The build command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Run {
    pub fn execute(self, mut environment: Environment) -> Outcome {
        let (settings, nvcc) = self.settings.for_install(&environment)?;
        let installed = ensure_installed(&settings, &nvcc, &environment)?;
        Activation::of(&installed).apply(&mut environment);
        environment.unset(variables::RUN_TARGETS);
        if let Some(policy) = settings.general.policy() {
            environment.set(variables::RUN_TARGETS, policy.to_string());
        }
        // Variables that an option has beaten must not go on asking for their own targets.
        if Layers::could_name_targets(&environment) {
            for key in [Key::CAPABILITIES, Key::PTX] {
                if let Some(list) = key.get(&settings) {
                    environment.set(&key.variable(), list);
                }
            }
        }
        let name = &self.command[0];
        let Ok(program) = which::which_in(name, environment.get("PATH"), ".") else {
            os::say(format_args!(
                "'{}' is not a program on PATH; check its name, and put -- before it",
                name.display()
            ));
            return Ok(127);
        };
        os::say(os::exec(os_word(program), &self.command.iter().map(os_word).collect::<Vec<_>>(), &environment));
        Ok(126)
    }
}
