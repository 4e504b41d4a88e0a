mod hints;
mod shim;
mod summary;

use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::SystemTime;

use self::summary::Summary;
use super::Status;
use super::settings::{SettingOptions, libstdcxx_mismatch};
use crate::activate::{Activation, Usage, cuda_home_for_run};
use crate::causes::{Cause, Situation};
use crate::journal::{self, RunJournal};
use crate::os::supervise::{Command, Streams, Supervisor};
use crate::os::{self, Environment, os_word, variables};
use crate::settings::{InForce, Installed, Key, Layers, SettingOrigin, Settings, Switch};
use crate::store::{DataDirectory, Lease};
use crate::text::shown_path;
use crate::toolkit;
use crate::toolkit::{PyTorch, PythonPath};

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    settings: SettingOptions,
    /// Keep no journal of this run, and print no summary
    #[arg(long, short)]
    quiet: bool,
    /// Exit 1 if a file failed, lost code, could not be checked, or got nothing for one of your GPUs
    #[arg(long)]
    strict: bool,
    /// The build command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Run {
    /// Runs the build with the shim in place, prints the summary, and ends as the build ended.
    pub fn execute(self, mut environment: Environment) -> Status {
        let name = &self.command[0];
        let program_outside = which::which_in(name, environment.get("PATH"), ".").ok();
        let python = PythonPath::of(program_outside.as_deref(), &environment);
        let pytorch = PyTorch::find(&python);
        let lease = Lease::take(DataDirectory::locate(&environment).ok());
        let installed = self.activate(&python, pytorch.as_ref(), &mut environment)?;
        lease.narrow_to(&installed.directory);
        let settings = &installed.seal.settings;
        libstdcxx_mismatch(settings, program_outside.as_deref(), &environment).into_iter().for_each(os::warn);
        let Some(program) = locate(name, &environment) else {
            let remedy = if toolkit::is_named_nvcc(name.as_ref()) && installed.seal.compiler.is_none() {
                Cause::NoToolkit.advice(Situation::default()).unwrap_or_default()
            } else {
                "Check its name, and put -- before it.".into()
            };
            os::say(format_args!("'{}' is not a program on PATH. {remedy}", name.display()));
            return Ok(127);
        };
        let mut command =
            Command { program: os_word(program), argv: self.command.iter().map(os_word).collect(), environment };
        if self.quiet && !self.strict {
            return become_command(&command, &lease);
        }
        let journal = match start_journal(&mut command.environment) {
            Ok(journal) => journal,
            Err(cause) if self.strict => return Err(format!("--strict needs a journal, and {cause}").into()),
            Err(cause) => {
                os::warn(format_args!("this run gets no summary, as {cause}."));
                return become_command(&command, &lease);
            }
        };
        if let Some(cuda) = pytorch.as_ref().and_then(|pytorch| pytorch.cuda) {
            journal.note_pytorchs_cuda(cuda.0);
        }
        let supervisor = Supervisor::start()?;
        let child = supervisor.spawn(&command, Streams::default())?;
        os::descriptors::let_go_of_inherited();
        let status = supervisor.wait(child)?.status;
        // The arguments are left out, as any of them may be a password.
        let directory = std::env::current_dir().unwrap_or_default();
        let (build, gap) = journal.end(format!("{} in {}", shown_path(name.as_ref()), shown_path(&directory)));
        let breaks_strict = self.strict && status.success() && (gap.is_some() || build.fails_strict());
        if breaks_strict || !self.quiet {
            let toolkit = installed.seal.compiler.as_ref().map(|compiler| compiler.release.version);
            let summary = Summary {
                command: &self.command,
                build: &build,
                gap,
                settings,
                toolkit,
                pytorch: pytorch.as_ref(),
                environment: &command.environment,
                status,
                breaks_strict,
            };
            if let Some(text) = summary.text() {
                os::say(text);
            }
        }
        supervisor.finish(if breaks_strict { ExitStatus::from_raw(1 << 8) } else { status })
    }

    /// Makes or finds the shim, and sets the variables that send the build to it.
    fn activate(
        &self,
        python: &PythonPath,
        pytorch: Option<&PyTorch>,
        environment: &mut Environment,
    ) -> Result<Installed, Box<dyn Error>> {
        let mut in_force = self.settings.for_install(environment)?;
        if !self.quiet {
            tell_found_files(&in_force);
        }
        in_force.settings.show_gpus.get_or_insert(Switch::On);
        // These two belong to this run. In the seal they would make a new directory, which a cache takes for a new compiler.
        let (threads, journal) = (in_force.settings.threads.take(), in_force.settings.journal.take());
        let (installed, redirect) = shim::prepare(in_force, python, environment)?;
        let cuda_home = cuda_home_for_run(&installed, environment)?;
        let usage = Usage { redirect, cuda_home: &cuda_home, command: &self.command, pytorch };
        Activation::of(&installed, &usage, environment).apply(environment);
        announce_targets(&installed.seal.settings, environment);
        if let Some(threads) = threads {
            environment.set(variables::THREADS, threads.to_string());
            environment.set(variables::BUILD, format!("{}-{:?}", std::process::id(), SystemTime::now()));
        }
        if let Some(journal) = journal {
            add_users_journal(journal.as_ref(), environment)?;
        }
        let shows_gpus = !installed.seal.settings.shown_gpus().is_empty();
        if shows_gpus
            && !toolkit::has_driver()
            && let Some(stubs) = toolkit::driver_stubs(&cuda_home)
        {
            environment.append("LIBRARY_PATH", stubs);
        }
        Ok(installed)
    }
}

/// Nobody has named these files, so the user may not know of them.
fn tell_found_files(in_force: &InForce) {
    for path in &in_force.layers.found_files {
        let source = in_force.layers.winner(Key::CAPABILITIES).map(|given| &given.source);
        if matches!(source, Some(SettingOrigin::File { path: file, .. }) if file == path) {
            os::say(format_args!("{}, from {}", in_force.settings.general, shown_path(path)));
        } else {
            os::say(format_args!("more settings are from {}", shown_path(path)));
        }
    }
}

/// Replaces this process with the build. It returns only if the build cannot be started.
fn become_command(command: &Command, lease: &Lease) -> Status {
    lease.pass_on();
    os::say(command.exec());
    Ok(126)
}

/// Finds the command's program. It also returns a file that is not executable, so that running it reports that.
fn locate(name: &OsStr, environment: &Environment) -> Option<PathBuf> {
    if let Ok(program) = which::which_in(name, environment.get("PATH"), ".") {
        return Some(program);
    }
    if name.as_encoded_bytes().contains(&b'/') {
        return Some(PathBuf::from(name)).filter(|path| path.exists());
    }
    std::env::split_paths(environment.get("PATH")?).map(|directory| directory.join(name)).find(|path| path.exists())
}

/// Puts this run's targets into the environment, so that any other shim that the build calls can warn if it has others.
fn announce_targets(settings: &Settings, environment: &mut Environment) {
    environment.unset(variables::RUN_TARGETS);
    if let Some(policy) = settings.general.policy() {
        environment.set(variables::RUN_TARGETS, policy.to_string());
    }
    // If an option has overridden a variable, that variable must not go on asking for its own targets.
    if Layers::could_name_targets(environment) {
        for key in [Key::CAPABILITIES, Key::PTX] {
            if let Some(list) = key.get(settings) {
                environment.set(&key.variable(), list);
            }
        }
    }
}

/// Has every call of the build write to the journal that the user named, beside the run's own.
fn add_users_journal(path: &Path, environment: &mut Environment) -> Result<(), String> {
    let path = std::path::absolute(path).map_err(|cause| unusable_journal(path, cause))?;
    if os::path_bytes(&path).contains(&b':') {
        return Err(unusable_journal(&path, "its path has a colon"));
    }
    if let Err(cause) = journal::create(&path) {
        os::warn(unusable_journal(&path, cause));
    }
    environment.append(variables::RUN_JOURNALS, &path);
    // A `verify` under this run reads it from here.
    environment.set(&Key::JOURNAL.variable(), &path);
    Ok(())
}

fn unusable_journal(path: &Path, cause: impl std::fmt::Display) -> String {
    format!("cannot use the journal '{}': {cause}; name another file", shown_path(path))
}

fn start_journal(environment: &mut Environment) -> Result<RunJournal, String> {
    let journal = RunJournal::start(environment).map_err(|cause| format!("its journal cannot be made: {cause}"))?;
    environment.append(variables::RUN_JOURNALS, journal.path());
    Ok(journal)
}
