//! sccache in front of a real nvcc. Its server compiles without the preloaded library, so the policy would be lost.

use std::path::Path;

use crate::install::Installed;
use crate::journal::{Event, Notice, Record};
use crate::os::supervise::Command;
use crate::os::{as_path, os_word};
use crate::shim::diagnostics;
use crate::toolkit::{self, preload};

/// Gives sccache the shim in place of the shim's own compiler. A compile with any other nvcc is recorded as bypassed.
pub fn send_to_shim(command: &mut Command) {
    let Some(compiler) = command.argv.get(1).and_then(|word| real_nvcc(as_path(word.to_bytes()))) else { return };
    let installed = preload::active(&command.environment).and_then(|directory| Installed::open(&directory).ok());
    match installed {
        Some(installed) if installed.seal.compiler.as_ref().is_some_and(|own| own.path == compiler) => {
            command.argv[1] = os_word(installed.shim());
        }
        _ => {
            for source in command.argv.iter().map(|word| word.to_bytes()).filter(|word| word.ends_with(b".cu")) {
                let event = Event::BypassedBySccache(Record::text_of(as_path(source)));
                diagnostics::append_to_runs(&command.environment, Notice::Event(event));
            }
        }
    }
}

fn real_nvcc(word: &Path) -> Option<std::path::PathBuf> {
    let program = which::which(word).ok()?.canonicalize().ok();
    program.filter(|program| toolkit::is_toolkits_nvcc(program))
}
