//! GCC's compiler proper, `cc1` or `cc1plus`, or a linker, on files that the build did not give to nvcc.
//!
//! Many projects use CUDA from C or C++ files, and those break in the same ways. The tool's messages are held back until
//! it ends, so that they can be read.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use crate::arch::{Library, Version};
use crate::causes::{Cause, Messages};
use crate::journal::{HostFailure, Record};
use crate::mend::{self, FailedCall, Mending};
use crate::nvcc::is_probe_file;
use crate::os::held::Held;
use crate::os::supervise::{Command, Supervisor};
use crate::os::{Word, as_path, os_word, path_bytes, variables, word};
use crate::settings::Seal;
use crate::shim::attempt;
use crate::shim::diagnostics::{self, MendResult};
use crate::shim::request::{ShimError, run_journals};

const SOURCE_EXTENSIONS: [&str; 6] = ["c", "cc", "cpp", "cxx", "c++", "C"];
/// GCC exits with this for an error in the source, and with others for a fault of its own.
const SOURCE_ERROR: i32 = 1;
const CAUSES: [Cause; 5] =
    [Cause::TooMuchDeviceCode, Cause::NewerApi, Cause::MissingLibrary, Cause::RemovedDeviceProperty, Cause::RemovedApi];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    CCompiler,
    CppCompiler,
    Linker,
}

/// Runs the tool, and again with the remedies that its errors call for. It tells the run if the tool fails for a known
/// cause, and returns only if it cannot be run.
pub fn watch(tool: Tool, command: &Command) -> ShimError {
    let subject = if tool == Tool::Linker { output_of_link(command) } else { source_of(command) };
    let is_under_run = command.environment.has(variables::RUN_JOURNALS) || mend::is_made_by_run();
    if let Some(subject) = subject.filter(|_| is_under_run && !discards_its_output(command))
        && let Ok(supervisor) = Supervisor::start()
        && let Ok(status) = run_until_final(tool, command, subject, &supervisor)
    {
        supervisor.finish(status);
    }
    command.exec().into()
}

fn run_until_final(tool: Tool, command: &Command, subject: &Path, supervisor: &Supervisor) -> io::Result<ExitStatus> {
    let mut mending = Mending::default();
    let (exit, held) = loop {
        let (exit, held) = Held::run(supervisor, &with_remedies(command, &mending))?;
        if exit.status.code() != Some(SOURCE_ERROR) || exit.was_interrupted {
            break (exit, held);
        }
        let settings = Seal::own().ok().flatten().map(|seal| seal.settings).unwrap_or_default();
        let failed = FailedCall {
            messages: Messages::new(&held.stderr),
            arguments: &command.argv,
            sources: if tool == Tool::Linker { Vec::new() } else { vec![subject] },
            is_cpp: tool == Tool::CppCompiler,
        };
        match settings.repairs().then(|| mending.after(&failed, &command.environment)).flatten() {
            Some(next) => mending = next,
            None => {
                if let Some(failure) = known_failure(subject, &failed) {
                    diagnostics::append_host_failure(&command.environment, failure);
                }
                break (exit, held);
            }
        }
    };
    let status = if held.release().is_ok() { exit.status } else { ExitStatus::from_raw(SOURCE_ERROR << 8) };
    let result = if exit.status.success() { MendResult::Compiled } else { MendResult::Failed };
    let files = Vec::from_iter(std::path::absolute(subject));
    diagnostics::tell_mending(&mending, files, result, run_journals(&command.environment));
    Ok(status)
}

/// Adds the remedies in the words of `cc1plus` and `ld`. Of several `-std`, the last counts.
fn with_remedies(command: &Command, mending: &Mending) -> Command {
    let mut command = command.clone();
    let argv = &mut command.argv;
    argv.splice(1..1, mending.include_directories.iter().flat_map(|directory| [c"-I", os_word(directory)]));
    argv.extend(mending.first_headers.iter().flat_map(|header| [c"-include", os_word(header)]));
    argv.extend(mending.library_directories.iter().flat_map(|directory| [c"-L", os_word(directory)]));
    if let Some(standard) = mending.standard {
        let is_strict = argv
            .iter()
            .rfind(|word| word.to_bytes().starts_with(b"-std="))
            .is_some_and(|word| word.to_bytes().starts_with(b"-std=c"));
        argv.push(word(format!("-std={}{standard}", if is_strict { "c++" } else { "gnu++" })));
    }
    mending.replace_inputs(argv);
    command
}

/// A probe only asks whether something builds. GCC tells its steps of the options that it was given.
fn discards_its_output(command: &Command) -> bool {
    let options = command.environment.get("COLLECT_GCC_OPTIONS").unwrap_or_default().to_string_lossy();
    options.contains("'-o' '/dev/null'") || options.contains("'-fsyntax-only'")
}

/// Returns the file that is compiled, unless it is a probe's, which may be meant to fail.
fn source_of(command: &Command) -> Option<&'static Path> {
    let mut paths = command.argv.iter().map(|word| as_path(word.to_bytes()));
    let source = paths.find(|path| has_source_extension(path) && path.is_file())?;
    if is_probe_file(path_bytes(source)) { None } else { Some(source) }
}

/// Returns the file that is linked, if the link names a CUDA library and is no probe.
fn output_of_link(command: &Command) -> Option<&'static Path> {
    command.argv.iter().find(|word| names_cuda_library(word))?;
    let output = command.argv.windows(2).find(|pair| pair[0] == c"-o").map_or(c"a.out", |pair| pair[1]);
    let name = as_path(output.to_bytes()).file_name()?.as_encoded_bytes();
    if name.starts_with(b"conftest") || name.starts_with(b"cmTC_") { None } else { Some(as_path(output.to_bytes())) }
}

fn names_cuda_library(word: Word) -> bool {
    let text = word.to_string_lossy();
    let linked = text.strip_prefix("-l");
    text.contains("cudart") || linked.is_some_and(|name| name == "nvToolsExt" || Library::linked_as(name).is_some())
}

fn has_source_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| SOURCE_EXTENSIONS.iter().any(|known| extension == *known))
}

/// Returns the first error of a tool that failed, if the toolkit is its cause.
fn known_failure(source: &Path, failed: &FailedCall) -> Option<HostFailure> {
    let (seal, messages) = (Seal::own().ok()??, &failed.messages);
    // What a release has changed is no cause unless that release is known to be in use.
    let toolkit =
        seal.compiler.as_ref().map(|compiler| compiler.release.version).or_else(|| toolkit_in(failed.arguments));
    let is_toolkits = |cause: &Cause| CAUSES.contains(cause) && (toolkit.is_some() || *cause == Cause::MissingLibrary);
    let shown = Cause::of_failure(messages, toolkit.unwrap_or_default()).filter(is_toolkits);
    let cause = shown.or_else(|| attempt::overflow_by_device_code(messages, failed.arguments))?;
    Some(HostFailure {
        source: Record::text_of(&std::path::absolute(source).ok()?),
        error: messages.reason(),
        cause,
        policy: seal.settings.general.policy().map(|policy| policy.images()).unwrap_or_default(),
    })
}

/// Returns the version of the runtime whose headers a compile was given.
fn toolkit_in(arguments: &[Word]) -> Option<Version> {
    let directories = arguments.windows(2).filter(|pair| pair[0] == c"-I" || pair[0] == c"-isystem");
    let mut headers =
        directories.flat_map(|pair| std::fs::read_to_string(as_path(pair[1].to_bytes()).join("cuda_runtime_api.h")));
    let number: u16 =
        headers.next()?.split_once("#define CUDART_VERSION")?.1.split_whitespace().next()?.parse().ok()?;
    Some(Version(number / 1000, number % 1000 / 10))
}
