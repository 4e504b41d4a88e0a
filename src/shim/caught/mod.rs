//! The programs other than nvcc that the preloaded library catches. Each is run as it was called, or with a small change.

mod includes;
mod linker;
mod response_file;
mod sccache;
mod watch;

use std::path::Path;

pub use includes::name_real_directories;
pub use linker::for_link;

use self::watch::{Tool, watch};
use super::attempt::ccache;
use super::request::{ShimError, option_for_driver_stubs};
use crate::os::supervise::Command;
use crate::os::{Environment, Word, as_path, os_word, preload, variables};

/// Runs a program other than nvcc that the preloaded library caught: a host compiler, a linker or a cache. It returns
/// only on failure.
pub fn run(program: &Path, argv: Vec<Word>, environment: Environment) -> ShimError {
    let mut command = Command { program: os_word(program), argv, environment };
    command.environment.set(variables::LET_THROUGH, program);
    let called = as_path(command.argv[0].to_bytes()).file_name().unwrap_or_default().as_encoded_bytes();
    if called == b"cc1" || called == b"cc1plus" {
        name_real_directories(&mut command.argv);
        return watch(if called == b"cc1" { Tool::CCompiler } else { Tool::CppCompiler }, &command);
    }
    if program.ends_with("sccache") {
        sccache::move_behind_the_shim(&mut command);
    } else if ccache::is_ccache(program) {
        ccache::add_policy_to_key(&mut command);
    } else if !stands_for_a_compiler(program) {
        // A linker has many names, and may be a script that a shell runs.
        for_link(&mut command.argv, &command.environment);
        command
            .argv
            .extend(preload::active(&command.environment).and_then(|directory| option_for_driver_stubs(&directory)));
        return watch(Tool::Linker, &command);
    }
    command.exec().into()
}

/// Returns true for a site's own `nvcc` or `ccache`, which goes on to call the real one. That call is caught in its turn.
fn stands_for_a_compiler(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b"nvcc") || name.starts_with(b"ccache")
}
