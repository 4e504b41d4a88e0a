//! How a run of nvcc ended, as far as its status, its messages and the disk tell.

use std::os::unix::process::ExitStatusExt;

use crate::arch::Version;
use crate::binary;
use crate::causes::{Cause, Messages};
use crate::os::supervise::Exit;
use crate::os::{Word, as_path};

/// A disk with less than this was probably full a moment ago, as nvcc removes its files when it fails.
const NEARLY_FULL: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Compiled,
    /// This and the next hold the first line that names the error.
    CompilerError(String),
    LinkerError(String),
    /// nvcc was killed, or the machine failed it. Trying other targets would only hide that.
    MachineFailure,
}

/// Tells from nvcc's status and messages whether it compiled, found an error in the code, or ran into the machine's
/// limits.
pub fn ending(exit: Exit, output: &[u8]) -> Ending {
    if exit.status.success() {
        return Ending::Compiled;
    }
    let has_room = nix::sys::statvfs::statvfs(&std::env::temp_dir())
        .map_or(true, |disk| disk.blocks() == 0 || disk.blocks_available() * disk.fragment_size() >= NEARLY_FULL);
    // A shell reports a death by signal as 128 and its number, and ptxas an ordinary error as 255.
    let ended_itself = exit.status.code().is_some_and(|code| !(129..=192).contains(&code));
    if exit.was_interrupted || !ended_itself || !has_room {
        return Ending::MachineFailure;
    }
    ending_from(&Messages::new(output))
}

fn ending_from(messages: &Messages) -> Ending {
    match messages.headline() {
        Some(_) if messages.show_machine_failure() => Ending::MachineFailure,
        Some(error) if messages.are_from_a_linker() => Ending::LinkerError(error),
        Some(error) => Ending::CompilerError(error),
        None => Ending::MachineFailure,
    }
}

/// Returns the known cause that nvcc's messages show: of its failure, or else of one that the link will have.
pub fn cause(exit: Exit, output: &[u8], arguments: &[Word], toolkit: Version) -> Option<Cause> {
    if exit.status.success() {
        Cause::foreseen_in(&Messages::new(output), toolkit)
    } else if ran_out_of_memory(exit, output) {
        Some(Cause::OutOfMemory)
    } else {
        let messages = Messages::new(output);
        Cause::of_failure(&messages, toolkit).or_else(|| overflow_by_device_code(&messages, arguments))
    }
}

/// Returns the cause if a link has outgrown the 2 GiB that a relocation spans, and device code takes half of that. The
/// linker's errors name whatever symbol came first.
pub fn overflow_by_device_code(messages: &Messages, arguments: &[Word]) -> Option<Cause> {
    if !messages.show_overflow() {
        return None;
    }
    let inputs = arguments.iter().map(|word| as_path(word.to_bytes())).filter(|path| path.is_file());
    let bytes = inputs.map(binary::fatbin_bytes).fold(0, u64::saturating_add);
    if bytes >= 1 << 30 { Some(Cause::TooMuchDeviceCode) } else { None }
}

/// Returns true if nvcc seems to have run out of memory. The kernel then sends SIGKILL to it or to one of its steps.
pub fn ran_out_of_memory(exit: Exit, output: &[u8]) -> bool {
    let was_killed = exit.status.code() == Some(128 + 9) || exit.status.signal() == Some(9);
    !exit.status.success() && !exit.was_interrupted && (was_killed || Messages::new(output).show_lack_of_memory())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sources_words_are_not_the_machines() {
        for (output, expected) in [
            ("k.cu(3): warning #177-D: variable \"terminated\" was never used\nk.cu(5): error: no", "Compiler"),
            ("killed.cu(5): error: static assertion failed with \"out of memory\"", "Compiler"),
            ("k.cu:2:2: error: #error broken pipe", "Compiler"),
            ("k.cu:1:10: fatal error: a.h: No such file or directory\ncompilation terminated.", "Compiler"),
            ("ptxas info : Compiling entry function 'killed'\nptxas fatal : aborted due to errors", "Compiler"),
            ("k.o: undefined reference to `f'\ncollect2: error: ld returned 1 exit status", "Linker"),
            ("nvlink error   : Undefined reference to 'f' in 'k.o'", "Linker"),
            ("k.cu:9:1: fatal error: error writing to /tmp/k.s: No space left on device", "MachineFailure"),
            ("gcc: fatal error: Killed signal terminated program cc1plus", "MachineFailure"),
            ("nvcc error   : 'cicc' died due to signal 9 (Kill signal)", "MachineFailure"),
            ("Killed", "MachineFailure"),
        ] {
            assert!(format!("{:?}", ending_from(&Messages::new(output.as_bytes()))).starts_with(expected), "{output}");
        }
    }
}
