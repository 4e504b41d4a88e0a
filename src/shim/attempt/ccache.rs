//! Making ccache's key cover everything that decides a CUDA object.
//!
//! ccache hashes the output of `nvcc -E`, which is for one target only. An edit under another target's `#if` would
//! therefore get the old object. If ccache is in front of the real nvcc, it also sees neither the shim nor the policy.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::Xxh3Default;

use crate::arch::Image;
use crate::nvcc::Phase;
use crate::os::held::{contents, memory_file};
use crate::os::supervise::{Command, Streams, Supervisor};
use crate::os::{self, Word, as_path, colon_list};
use crate::plan::Plan;
use crate::shim::request::{Call, ShimError};
use crate::shim::targets::possible_architectures;
use crate::store::shim_directory::{self, HEADER};
use crate::store::{DataDirectory, UncachedMark};
use crate::toolkit::{self, CCACHE_EXTRA_FILES};

/// Returns true for ccache, also for a copy of it that is named nvcc.
pub fn is_ccache(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b"ccache") || (name == b"nvcc" && toolkit::is_cache(program))
}

/// Makes an intercepted ccache hash the policy too, if it is about to compile CUDA.
pub fn add_policy_to_key(command: &mut Command) {
    if !command.argv.iter().any(names_cuda) {
        return;
    }
    let root = std::env::current_exe().ok().and_then(|shim| shim_directory::of_shim(&shim));
    add_to_key(command, root.map(|root| root.join(HEADER)));
    if has_marked_source(command) {
        command.environment.set("CCACHE_RECACHE", "1");
    }
}

fn names_cuda(word: &Word) -> bool {
    let name = as_path(word.to_bytes()).file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b"nvcc") || name.ends_with(b".cu")
}

/// Adds a file to ccache's `extra_files_to_hash`, and keeps the user's own. If that fails, it turns ccache off for this call.
fn add_to_key(ccache: &mut Command, file: Option<PathBuf>) {
    // A setting on ccache's command line overrides the variable.
    let on_command_line = ccache.argv.iter().rposition(|word| word.to_bytes().starts_with(b"extra_files_to_hash="));
    if let (Some(index), Some(file)) = (on_command_line, &file) {
        let setting = ccache.argv[index].to_bytes();
        let separator: &[u8] = if setting.ends_with(b"=") { b"" } else { b":" };
        ccache.argv[index] = os::word([setting, separator, os::path_bytes(file)].concat());
        return;
    }
    let question = Command { argv: vec![c"ccache", c"-k", c"extra_files_to_hash"], ..ccache.clone() };
    match (question.output(), file) {
        (Ok(answer), Some(file)) if answer.status.success() => {
            let own = Some(as_path(answer.stdout.trim_ascii_end())).filter(|own| !os::path_bytes(own).is_empty());
            ccache.environment.set(CCACHE_EXTRA_FILES, colon_list(own.into_iter().chain([&*file])));
        }
        _ => ccache.environment.set("CCACHE_DISABLE", "1"),
    }
}

/// Returns true if this call is ccache, in front of the shim, preprocessing a source in order to hash it.
pub fn is_its_question(call: &Call) -> bool {
    call.invocation.phase == Phase::Preprocess && call.policy.is_some() && is_in_front()
}

fn is_in_front() -> bool {
    os::processes::parents_program().is_some_and(|parent| is_ccache(&parent))
}

/// Whether later builds may take a call's output from a cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    Allowed,
    /// The call lost code or was not checked. A hit would never reach the shim, and the build would pass for clean.
    Refused,
}

/// Marks each source of the call as one that ccache must compile again, or removes that mark.
pub fn set_reuse(call: &Call, reuse: Reuse) {
    if !is_in_front() {
        return;
    }
    let Ok(data) = DataDirectory::locate(&call.context.environment) else { return };
    for mark in call.invocation.sources.iter().filter_map(|source| UncachedMark::of(as_path(source), &data)) {
        match reuse {
            Reuse::Allowed => mark.clear(),
            Reuse::Refused => mark.set(),
        }
    }
}

/// Returns true if ccache's command names a source that is marked as not to be taken from the cache.
fn has_marked_source(command: &Command) -> bool {
    let Ok(data) = DataDirectory::locate(&command.environment) else { return false };
    let mut files = command.argv.iter().skip(1).map(|word| word.to_bytes()).filter(|word| !word.ends_with(b"nvcc"));
    UncachedMark::any_may_be_set(&data)
        && files.any(|file| UncachedMark::of(as_path(file), &data).is_some_and(|mark| mark.is_set()))
}

/// Answers ccache's `-E` call with the preprocessed text of every target, and exits.
pub fn answer_for_every_target(call: &Call, plan: &Plan) -> Result<Infallible, ShimError> {
    let supervisor = Supervisor::start()?;
    let text = memory_file()?;
    let streams = Streams { stdout: Some(text.as_fd()), stderr: None };
    let own = supervisor.run(&call.command(plan)?, streams)?;
    if own.status.success() {
        let all = [contents(&text)?, preprocessed(call, plan, &supervisor)?].concat();
        match call.invocation.output {
            Some(path) => File::options().append(true).open(as_path(path))?.write_all(&all)?,
            None => io::stdout().write_all(&all).and_then(|()| io::stdout().flush())?,
        }
    }
    supervisor.finish(own.status)
}

/// Makes ccache behind the shim hash the text of every target. The returned file must stay open while the command runs.
pub fn add_key(call: &Call, plan: &Plan, supervisor: &Supervisor, command: &mut Command) -> Option<File> {
    if !call.needs_ccache_key() || !is_ccache(as_path(command.program.to_bytes())) {
        return None;
    }
    let key = preprocessed(call, plan, supervisor).and_then(|text| {
        let mut key = memory_file()?;
        writeln!(key, "{:032x}", digest_without_paths(&text))?;
        Ok(key)
    });
    let path = key.as_ref().ok().map(|key| format!("/proc/{}/fd/{}", std::process::id(), key.as_raw_fd()).into());
    add_to_key(command, path);
    key.ok()
}

/// Hashes preprocessed text without the paths in its line markers. ccache's own settings decide whether paths count.
fn digest_without_paths(text: &[u8]) -> u128 {
    let mut digest = Xxh3Default::new();
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let path = if line.starts_with(b"# ") { memchr::memchr(b'"', line) } else { None };
        digest.update(&line[..path.unwrap_or(line.len())]);
    }
    digest.digest128()
}

/// Returns the sources as each target and the host compiler see them. If preprocessing fails, the error is part of the text.
fn preprocessed(call: &Call, plan: &Plan, supervisor: &Supervisor) -> io::Result<Vec<u8>> {
    let targets = possible_architectures(call, plan);
    let mut passes: Vec<(_, &[Word])> = targets.iter().map(|&target| (target, &[c"-E"][..])).collect();
    if let Some(&last) = targets.last() {
        passes.push((last, &[c"-E", c"-Xcompiler=-U__CUDA_ARCH__"]));
    }
    let text = memory_file()?;
    let streams = Streams { stdout: Some(text.as_fd()), stderr: Some(text.as_fd()) };
    for (target, phase) in passes {
        for source in &call.invocation.sources {
            if supervisor.run(&call.question(source, Image::ptx(target), phase), streams)?.was_interrupted {
                return Err(io::ErrorKind::Interrupted.into());
            }
        }
    }
    contents(&text)
}
