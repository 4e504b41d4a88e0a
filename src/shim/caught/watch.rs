//! GCC's compiler proper, `cc1` or `cc1plus`, on a file that the build did not give to nvcc.
//!
//! Many projects use the CUDA runtime from C or C++ files, and those break with CUDA 13 too. Its messages are held
//! back until it ends, so that they can be read.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use crate::arch::Version;
use crate::causes::{Cause, Messages};
use crate::journal::{HostFailure, Record};
use crate::nvcc::is_probe_file;
use crate::os::held::Held;
use crate::os::supervise::{Command, Supervisor};
use crate::os::{as_path, path_bytes, preload, variables};
use crate::settings::Installed;
use crate::shim::diagnostics;
use crate::shim::request::ShimError;

const SOURCE_EXTENSIONS: [&str; 6] = ["c", "cc", "cpp", "cxx", "c++", "C"];
/// GCC exits with this for an error in the source, and with others for a fault of its own.
const SOURCE_ERROR: i32 = 1;
const CAUSES: [Cause; 2] = [Cause::RemovedDeviceProperty, Cause::RemovedApi];

/// Runs the compile, and tells the run if it fails for a known cause. It returns only if the compiler cannot be run.
pub fn watch(command: &Command) -> ShimError {
    let is_under_run = command.environment.has(variables::RUN_JOURNALS);
    if is_under_run
        && let Some(source) = source_of(command)
        && let Ok(supervisor) = Supervisor::start()
        && let Ok((exit, held)) = Held::run(&supervisor, command)
    {
        if exit.status.code() == Some(SOURCE_ERROR)
            && let Some(failure) = known_failure(command, source, &Messages::new(&held.stderr))
        {
            diagnostics::append_host_failure(&command.environment, failure);
        }
        supervisor.finish(if held.release().is_ok() { exit.status } else { ExitStatus::from_raw(SOURCE_ERROR << 8) });
    }
    command.exec().into()
}

/// Returns the file that is compiled, unless it is a probe's, which may be meant to fail.
fn source_of(command: &Command) -> Option<&'static Path> {
    let mut paths = command.argv.iter().map(|word| as_path(word.to_bytes()));
    let source = paths.find(|path| has_source_extension(path) && path.is_file())?;
    if is_probe_file(path_bytes(source)) { None } else { Some(source) }
}

fn has_source_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| SOURCE_EXTENSIONS.iter().any(|known| extension == *known))
}

/// Returns the first error of a failed compile, if a change in CUDA is its cause.
fn known_failure(command: &Command, source: &Path, messages: &Messages) -> Option<HostFailure> {
    let installed = Installed::open(&preload::active(&command.environment)?).ok()?;
    let newest = Version::known_toolkits().next_back();
    let toolkit = installed.seal.compiler.as_ref().map(|compiler| compiler.release.version).or(newest)?;
    let cause = Cause::of_failure(messages, toolkit).filter(|cause| CAUSES.contains(cause))?;
    Some(HostFailure {
        source: Record::text_of(&std::path::absolute(source).ok()?),
        error: messages.reason(),
        cause,
        policy: installed.seal.settings.general.policy().map(|policy| policy.images()).unwrap_or_default(),
    })
}
