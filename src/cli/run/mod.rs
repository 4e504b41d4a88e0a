mod shim;
mod summary;

use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use self::summary::Summary;
use super::Status;
use super::settings::SettingOptions;
use crate::install::Activation;
use crate::journal::runs::RunJournal;
use crate::os::supervise::{Command, Streams, Supervisor};
use crate::os::{self, Environment, os_word, variables};
use crate::policy::{Key, Layers, Settings, Switch};
use crate::text::shown_path;

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    settings: SettingOptions,
    /// Keep no journal of this run, and print no summary
    #[arg(long, short)]
    quiet: bool,
    /// Exit 1 if a file lost code, could not be checked, or got nothing for one of your GPUs
    #[arg(long)]
    strict: bool,
    /// The build command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Run {
    pub fn execute(self, mut environment: Environment) -> Status {
        let mut in_force = self.settings.for_install(&environment)?;
        in_force.settings.show_gpus.get_or_insert(Switch::On);
        // By its variable, so that it makes no new directory, which a cache would take for a new compiler.
        if let Some(threads) = in_force.settings.threads.take() {
            environment.set(variables::THREADS, threads.to_string());
        }
        let (installed, redirect) = shim::prepare(in_force, &environment)?;
        let settings = &installed.seal.settings;
        let name = &self.command[0];
        let outside = which::which_in(name, environment.get("PATH"), ".").ok();
        Activation::of(&installed, redirect, outside.as_deref(), &environment).apply(&mut environment);
        announce_targets(settings, &mut environment);
        let Some(program) = locate(name, &environment) else {
            os::say(format_args!(
                "'{}' is not a program on PATH; check its name, and put -- before it",
                name.display()
            ));
            return Ok(127);
        };
        let mut command =
            Command { program: os_word(program), argv: self.command.iter().map(os_word).collect(), environment };
        let journal = match (self.strict || !self.quiet).then(|| start_journal(&mut command.environment)) {
            Some(Ok(journal)) => journal,
            Some(Err(cause)) if self.strict => return Err(format!("--strict needs a journal, and {cause}").into()),
            Some(Err(cause)) => {
                os::warn(format_args!("this run gets no summary, as {cause}."));
                return become_command(&command);
            }
            None => return become_command(&command),
        };
        let supervisor = Supervisor::start()?;
        let child = supervisor.spawn(&command, Streams::default())?;
        os::descriptors::let_go_of_inherited();
        let status = supervisor.wait(child)?.status;
        let (build, gap) =
            journal.end(format!("{command} in {}", shown_path(&std::env::current_dir().unwrap_or_default())));
        let breaks_strict = self.strict && status.success() && (gap.is_some() || build.fails_strict());
        if breaks_strict || !self.quiet {
            let nvcc = installed.seal.compiler.as_ref().map(|compiler| compiler.path.as_path());
            Summary { build: &build, gap, settings, nvcc, status, breaks_strict }.text().into_iter().for_each(os::say);
        }
        supervisor.finish(if breaks_strict { ExitStatus::from_raw(1 << 8) } else { status })
    }
}

fn become_command(command: &Command) -> Status {
    os::say(command.exec());
    Ok(126)
}

/// A file that cannot be run is found too, so that running it tells why.
fn locate(name: &OsStr, environment: &Environment) -> Option<PathBuf> {
    let directories = match name.as_encoded_bytes().contains(&b'/') {
        true => vec![PathBuf::new()],
        false => environment.get("PATH").into_iter().flat_map(std::env::split_paths).collect(),
    };
    let present = || directories.iter().map(|directory| directory.join(name)).find(|path| path.exists());
    which::which_in(name, environment.get("PATH"), ".").ok().or_else(present)
}

fn announce_targets(settings: &Settings, environment: &mut Environment) {
    environment.unset(variables::RUN_TARGETS);
    if let Some(policy) = settings.general.policy() {
        environment.set(variables::RUN_TARGETS, policy.to_string());
    }
    // Variables that an option has beaten must not go on asking for their own targets.
    if Layers::could_name_targets(environment) {
        for key in [Key::CAPABILITIES, Key::PTX] {
            if let Some(list) = key.get(settings) {
                environment.set(&key.variable(), list);
            }
        }
    }
}

fn start_journal(environment: &mut Environment) -> Result<RunJournal, String> {
    let journal = RunJournal::start(environment)
        .map_err(|cause| format!("its journal cannot be made: {cause}. Set XDG_DATA_HOME"))?;
    environment.append(variables::RUN_JOURNALS, &journal.path);
    Ok(journal)
}
