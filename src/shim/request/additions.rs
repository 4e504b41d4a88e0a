//! The arguments that the settings and the toolkit's supplements add to a call.

use std::path::{Path, PathBuf};

use super::context::Context;
use crate::arch::Version;
use crate::causes::{Cause, Messages};
use crate::nvcc::Invocation;
use crate::os::supervise::Command;
use crate::os::{Word, as_path, os_word, word};
use crate::toolkit;

/// Returns the arguments to add. If one of them is a `-ccbin`, it removes the call's own.
pub fn for_call(context: &Context, call: &mut Invocation) -> Vec<Word> {
    let mut words = Vec::new();
    if !call.chooses_cudart
        && let Some(kind) = context.settings.cudart
    {
        words.push(word(format!("-cudart={kind}")));
    }
    if let Some(compiler) = host_compiler(context, call) {
        call.arguments.take_over_host_compiler();
        words.extend([c"-ccbin", os_word(compiler)]);
    }
    let supplements = &context.nvcc.supplements;
    if !call.sources.is_empty()
        && let Some(directory) = &supplements.header_directory
    {
        words.extend([c"-isystem", os_word(directory)]);
    }
    if !supplements.library_roots.is_empty()
        && let Some(mirror) = context.sealed.as_ref().and_then(|sealed| sealed.directory())
    {
        words.extend([c"-isystem", os_word(mirror.join("include"))]);
        if call.links() {
            words.extend([c"-L", os_word(mirror.join("lib"))]);
        }
    }
    // The dependency file then names this header, so that a new policy makes the build compile again.
    if call.writes_dependencies && !call.sources.is_empty() {
        words.extend(context.policy_header_option());
    }
    words
}

/// Returns the host compiler to use in place of the call's. A build keeps its own unless nvcc would refuse it.
fn host_compiler<'a>(context: &'a Context, call: &Invocation) -> Option<&'a Path> {
    let supplements = &context.nvcc.supplements;
    let setting = context.settings.host_compiler.as_deref().map(Path::new);
    let working = supplements.host_compiler.as_deref().or(setting)?;
    match call.host_compiler.map(as_path).or(context.environment.get("NVCC_CCBIN").map(Path::new)) {
        None if setting.is_some() || supplements.refuses_default_compiler => Some(working),
        Some(builds) if builds != working && is_refused(builds, context, call) => Some(working),
        None | Some(_) => None,
    }
}

/// Returns true if nvcc would refuse a host compiler. A header of the toolkit decides that, so this preprocesses it.
fn is_refused(compiler: &Path, context: &Context, call: &Invocation) -> bool {
    let allowing = [&b"-allow-unsupported-compiler"[..], b"--allow-unsupported-compiler"];
    if allowing.iter().any(|option| call.arguments.has_word_starting(option)) {
        return false;
    }
    let program = if compiler.is_dir() { compiler.join("gcc") } else { compiler.into() };
    let (Ok(program), Some(header)) = (which::which(program), version_check(context)) else { return false };
    let argv = vec![os_word(program), c"-E", c"-xc++", c"-D__CUDACC__", c"-o/dev/null", os_word(header)];
    let answer = Command::new(argv, context.environment.clone()).output();
    answer.is_ok_and(|answer| {
        Cause::of_failure(&Messages::new(&answer.stderr), Version::default()) == Some(Cause::HostCompiler)
    })
}

/// Returns the toolkit's header that refuses host compilers by their version.
fn version_check(context: &Context) -> Option<PathBuf> {
    let links = toolkit::links_for_mirror(&context.nvcc, &context.environment);
    Some(links.get(Path::new("include/crt"))?.join("host_config.h"))
}
