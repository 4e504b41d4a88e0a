//! GCC's compiler proper, `cc1` or `cc1plus`, on a file that the build did not give to nvcc.
//!
//! Many projects use the CUDA runtime from C or C++ files, and those break with CUDA 13 too. The compile runs with its own
//! streams. Only if it fails is it run again, to read its first error.

use std::path::Path;

use crate::arch::Version;
use crate::causes::{Cause, first_error};
use crate::journal::{HostFailure, Record};
use crate::nvcc::is_probe_file;
use crate::os::supervise::{Command, Streams, Supervisor};
use crate::os::{as_path, path_bytes, preload, variables};
use crate::settings::Installed;
use crate::shim::diagnostics;
use crate::shim::request::ShimError;

const SOURCE_EXTENSIONS: [&str; 6] = ["c", "cc", "cpp", "cxx", "c++", "C"];
/// GCC exits with this for an error in the source, and with others for a fault of its own.
const SOURCE_ERROR: i32 = 1;
/// Which headers the compile read is not known, but only those of CUDA 13 and later give these errors.
const CUDA_13: Version = Version(13, 0);
const CAUSES: [Cause; 2] = [Cause::RemovedDeviceProperty, Cause::RemovedApi];

/// Runs the compile, and tells the run if it fails for a known cause. It returns only if the compiler cannot be run.
pub fn watch(command: &Command) -> ShimError {
    let is_under_run = command.environment.has(variables::RUN_JOURNALS);
    if is_under_run
        && let Some(source) = source_of(command)
        && let Ok(supervisor) = Supervisor::start()
        && let Ok(exit) = supervisor.run(command, Streams::default())
    {
        if exit.status.code() == Some(SOURCE_ERROR)
            && let Some(failure) = known_failure(command, source)
        {
            diagnostics::append_host_failure(&command.environment, failure);
        }
        supervisor.finish(exit.status);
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

/// Runs a failed host compile again to read its first error. Returns that only if CUDA 13 is its cause.
fn known_failure(command: &Command, source: &Path) -> Option<HostFailure> {
    let mut in_english = command.clone();
    in_english.environment.set("LC_ALL", "C");
    let messages = in_english.output().ok()?.stderr;
    let messages = console::strip_ansi_codes(&String::from_utf8_lossy(&messages)).into_owned();
    let error = first_error(&messages)?;
    let cause = Cause::of(error, CUDA_13).filter(|cause| CAUSES.contains(cause))?;
    let installed = Installed::open(&preload::active(&command.environment)?).ok()?;
    Some(HostFailure {
        source: Record::text_of(&std::path::absolute(source).ok()?),
        error: error.into(),
        cause,
        policy: installed.seal.settings.general.policy().map(|policy| policy.images()).unwrap_or_default(),
    })
}
