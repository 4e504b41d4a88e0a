//! This program under the names of the two that tell a build which GPUs there are.

mod nvidia_smi;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::diagnostics;
use crate::arch::{Image, Target};
use crate::install::Seal;
use crate::journal::Record;
use crate::os::supervise::Command;
use crate::os::{self, Environment, Word, os_word, variables};
use crate::toolkit::{self, DEVICE_QUERY, NVIDIA_SMI};

/// `name` is one of the two. `caught` is the real one, if the build called that by its own path.
pub fn main(name: &str, caught: Option<&Path>, argv: Vec<Word>, mut environment: Environment) -> i32 {
    let seal = Seal::own().ok().flatten();
    let nvcc = seal.as_ref().and_then(|seal| seal.compiler.as_ref()).map(|compiler| compiler.path.as_path());
    let shown = seal.as_ref().map(|seal| seal.settings.shown_gpus()).unwrap_or_default();
    let real = caught.map(PathBuf::from).or_else(|| real_program(name, nvcc, &environment));

    let has_a_shown_gpu = || {
        let present = toolkit::visible_gpus(real.as_deref().filter(|_| name == DEVICE_QUERY).or(nvcc));
        present.is_ok_and(|present| present.iter().any(|gpu| shown.contains(gpu)))
    };
    if let Some(&lowest) = shown.first().filter(|_| !environment.has(variables::LET_THROUGH))
        && let Some(text) = answer(name, &argv[1..], lowest)
        && !has_a_shown_gpu()
    {
        if shown.len() > 1 {
            diagnostics::append_to_runs(&environment, &Record::of_a_question(Image::sass(lowest)));
        }
        return print(&text, 0);
    }
    let Some(real) = real else {
        return if name == NVIDIA_SMI { print(nvidia_smi::NO_DRIVER, nvidia_smi::NO_DRIVER_STATUS) } else { 1 };
    };
    environment.set(variables::LET_THROUGH, "1");
    os::say(Command { program: os_word(real), argv, environment }.exec());
    126
}

fn answer(name: &str, arguments: &[Word], gpu: Target) -> Option<String> {
    if name == NVIDIA_SMI { nvidia_smi::answer(arguments, gpu) } else { arguments.is_empty().then(|| gpu.to_string()) }
}

fn real_program(name: &str, nvcc: Option<&Path>, environment: &Environment) -> Option<PathBuf> {
    let in_toolkit = nvcc.map(|nvcc| nvcc.with_file_name(name)).filter(|path| name == DEVICE_QUERY && path.exists());
    let on_path = which::which_in_all(name, environment.get("PATH"), ".").into_iter().flatten();
    in_toolkit.into_iter().chain(on_path).find(|path| !toolkit::is_shim(path))
}

fn print(text: &str, status: i32) -> i32 {
    io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()).map_or(1, |()| status)
}
