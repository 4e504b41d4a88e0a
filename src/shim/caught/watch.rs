//! GCC's compiler proper, `cc1` or `cc1plus`, or a linker, on files that the build did not give to nvcc.
//!
//! Many projects use CUDA from C or C++ files, and those break in the same ways. The tool's messages are held back until
//! it ends, so that they can be read.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use crate::arch::{Library, Version};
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
const CAUSES: [Cause; 4] = [Cause::NewerApi, Cause::MissingLibrary, Cause::RemovedDeviceProperty, Cause::RemovedApi];

/// Runs the tool, and tells the run if it fails on `subject` for a known cause. It returns only if the tool cannot be run.
pub fn watch(command: &Command, subject: Option<&Path>) -> ShimError {
    let is_under_run = command.environment.has(variables::RUN_JOURNALS);
    if is_under_run
        && let Some(source) = subject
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
pub fn source_of(command: &Command) -> Option<&'static Path> {
    let mut paths = command.argv.iter().map(|word| as_path(word.to_bytes()));
    let source = paths.find(|path| has_source_extension(path) && path.is_file())?;
    if is_probe_file(path_bytes(source)) { None } else { Some(source) }
}

/// Returns the file that is linked, if the link names a CUDA library and is no probe.
pub fn output_of_link(command: &Command) -> Option<&'static Path> {
    let names = command.argv.iter().filter_map(|word| word.to_str().ok()?.strip_prefix("-l"));
    names.filter_map(Library::linked_as).next()?;
    let output = command.argv.windows(2).find(|pair| pair[0] == c"-o").map_or(c"a.out", |pair| pair[1]);
    let name = as_path(output.to_bytes()).file_name()?.as_encoded_bytes();
    if name.starts_with(b"conftest") || name.starts_with(b"cmTC_") { None } else { Some(as_path(output.to_bytes())) }
}

fn has_source_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| SOURCE_EXTENSIONS.iter().any(|known| extension == *known))
}

/// Returns the first error of a tool that failed, if the toolkit is its cause.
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
