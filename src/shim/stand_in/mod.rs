//! This program under the names of the two that tell a build which GPUs there are.

mod nvidia_smi;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use self::nvidia_smi::{Reply, ShownMachine};
use super::diagnostics;
use crate::arch::{Driver, Image, Target, Version};
use crate::journal::Notice;
use crate::os::supervise::Command;
use crate::os::{self, Environment, Word, os_word, variables};
use crate::settings::Seal;
use crate::toolkit::{self, DEVICE_QUERY, NVIDIA_SMI};

/// The status of the real nvidia-smi where there is no driver.
const NO_DRIVER: i32 = 9;

/// Plays `nvidia-smi` or `__nvcc_device_query`, whichever `name` is. It shows a GPU of the policy if the machine has
/// none, and otherwise runs the real program.
///
/// `caught` is the real program, if the build called that by its own path.
pub fn main(name: &str, caught: Option<&Path>, argv: Vec<Word>, mut environment: Environment) -> i32 {
    let seal = Seal::own().ok().flatten();
    let nvcc = seal.as_ref().and_then(|seal| seal.compiler.as_ref()).map(|compiler| compiler.path.as_path());
    let real = caught.map(PathBuf::from).or_else(|| real_program(name, nvcc, &environment));
    let device_query = if name == DEVICE_QUERY { real.as_deref().or(nvcc) } else { nvcc };

    if let Some(seal) = &seal
        && !environment.has(variables::REAL_GPUS)
        && let shown @ [lowest, ..] = &seal.settings.shown_gpus()[..]
        && !toolkit::visible_gpus(device_query).is_ok_and(|present| present.iter().any(|gpu| shown.contains(gpu)))
    {
        match answer(name, &argv[1..], *lowest, seal) {
            Reply::Text(text) => {
                if shown.len() > 1 {
                    diagnostics::append_to_runs(&environment, Notice::ShownGpu(Image::sass(*lowest)));
                }
                return i32::from(io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()).is_err());
            }
            Reply::Refusal => return refuse(name),
            Reply::NotAQuery => {}
        }
    }
    let Some(real) = real else { return refuse(name) };
    environment.set(variables::REAL_GPUS, "1");
    environment.set(variables::LET_THROUGH, &real);
    os::say(Command { program: os_word(real), argv, environment }.exec());
    126
}

/// Returns what the stand-in `name` answers on a machine whose only GPU is `gpu`.
fn answer(name: &str, arguments: &[Word], gpu: Target, seal: &Seal) -> Reply {
    match name {
        NVIDIA_SMI => nvidia_smi::answer(arguments, &ShownMachine { gpu, driver: shown_driver(seal) }),
        _ if arguments.is_empty() => Reply::Text(gpu.to_string()),
        _ => Reply::NotAQuery,
    }
}

/// Returns the driver that the result is for: `min-driver`, this machine's, or else the one that came with the toolkit.
fn shown_driver(seal: &Seal) -> Driver {
    let newest = Version::known_toolkits().next_back().unwrap_or_default();
    let toolkit = seal.compiler.as_ref().map_or(newest, |compiler| compiler.release.version);
    seal.settings.min_driver.or_else(toolkit::installed_driver).unwrap_or(Driver::for_ptx(toolkit.ptx_isa()))
}

/// Fails as the program would with no driver. Nothing goes to stdout, where a script would take it for the answer.
fn refuse(name: &str) -> i32 {
    if name != NVIDIA_SMI {
        return 1;
    }
    os::say(
        "this nvidia-smi is a stand-in, and knows only a GPU's name, count, index, uuid, compute_cap and driver_version",
    );
    NO_DRIVER
}

/// Finds the real program that the stand-in `name` hides, in the toolkit or on `PATH`.
fn real_program(name: &str, nvcc: Option<&Path>, environment: &Environment) -> Option<PathBuf> {
    let in_toolkit = nvcc.map(|nvcc| nvcc.with_file_name(name)).filter(|path| name == DEVICE_QUERY && path.exists());
    let on_path = which::which_in_all(name, environment.get("PATH"), ".").into_iter().flatten();
    in_toolkit.into_iter().chain(on_path).find(|path| !toolkit::is_shim(path))
}
