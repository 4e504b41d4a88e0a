//! Why nvcc failed, as far as its status and its messages tell.

use std::os::unix::process::ExitStatusExt;

use crate::arch::Version;
use crate::causes::{Cause, first_error};
use crate::os::supervise::Exit;
use crate::text::shown;

/// What compilers, shells and the C library say when the machine has failed them, in lower case.
const MACHINE_TROUBLE: [&str; 18] = [
    "killed signal",
    "terminated signal",
    "terminated with signal",
    "due to signal",
    "no space left",
    "disk quota",
    "file size limit",
    "file too large",
    "out of memory",
    "cannot allocate memory",
    "memory exhausted",
    "bad_alloc",
    "broken pipe",
    "too many open files",
    "resource temporarily unavailable",
    "input/output error",
    "error while writing",
    "open output file",
];
const LINKERS: [&str; 4] = ["nvlink error", "nvlink fatal", "ld returned", "linker command failed"];
/// A disk with less than this was probably full a moment ago, as nvcc removes its files when it fails.
const NEARLY_FULL: u64 = 16 << 20;
const MAX_ERROR: usize = 300;

/// How a run of nvcc ended.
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
    ending_from_messages(&console::strip_ansi_codes(&String::from_utf8_lossy(output)))
}

/// Returns the known cause that nvcc's messages show: of its failure, or else of one that the link will have.
pub fn cause(exit: Exit, output: &[u8], toolkit: Version) -> Option<Cause> {
    if ran_out_of_memory(exit, output) {
        return Some(Cause::OutOfMemory);
    }
    let text = String::from_utf8_lossy(output);
    let text = console::strip_ansi_codes(&text);
    if !exit.status.success() {
        return Cause::of(first_error(&text)?, toolkit);
    }
    let mut causes = text.lines().filter_map(|line| Cause::of(line, toolkit));
    causes.find(|&cause| cause == Cause::TemplateKernelAcrossFiles)
}

/// Returns true if nvcc seems to have run out of memory. The kernel then sends SIGKILL to one of nvcc's steps.
pub fn ran_out_of_memory(exit: Exit, output: &[u8]) -> bool {
    let text = String::from_utf8_lossy(output).to_lowercase();
    let says_so = ["killed", "signal 9", "memory", "bad_alloc"].iter().any(|word| text.contains(word));
    let is_trouble = matches!(ending(exit, output), Ending::MachineFailure);
    !exit.was_interrupted
        && is_trouble
        && (says_so || exit.status.code() == Some(128 + 9) || exit.status.signal() == Some(9))
}

/// Tells a compiler's error from a linker's and from trouble with the machine, and picks the first error.
fn ending_from_messages(output: &str) -> Ending {
    // Indented lines quote the source, which may hold any word.
    let lines: Vec<_> = output.lines().filter(|line| !line.starts_with([' ', '\t']) && !line.is_empty()).collect();
    let shell_reports_a_kill = lines.iter().any(|line| matches!(line.trim(), "Killed" | "Terminated"));
    if shell_reports_a_kill || says_any(&lines, &MACHINE_TROUBLE) {
        return Ending::MachineFailure;
    }
    let Some(line) = first_error(output).or(lines.first().copied()) else { return Ending::MachineFailure };
    let error = format!("{:.MAX_ERROR$}", shown(line.as_bytes()));
    if says_any(&lines, &LINKERS) { Ending::LinkerError(error) } else { Ending::CompilerError(error) }
}

fn says_any(lines: &[&str], phrases: &[&str]) -> bool {
    lines.iter().map(|line| own_words(line)).any(|words| phrases.iter().any(|phrase| words.contains(phrase)))
}

/// Returns the part of a line that is the tool's own, in lower case. A diagnostic about a line of the source may quote
/// anything from that source, so it counts only if it is fatal.
fn own_words(line: &str) -> String {
    let line = line.to_lowercase();
    match line.split_once(": ") {
        Some((place, message)) if is_place_in_source(place) => {
            let is_fatal = ["fatal", "catastrophic", "internal"].iter().any(|start| message.starts_with(start));
            if is_fatal && !message.contains("#error") { message.into() } else { String::new() }
        }
        _ => line,
    }
}

/// Returns true for `k.cu(12)` and `k.cu:12:3`.
fn is_place_in_source(text: &str) -> bool {
    text.contains([':', '(']) && text.trim_end_matches(')').ends_with(|last: char| last.is_ascii_digit())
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
            assert!(format!("{:?}", ending_from_messages(output)).starts_with(expected), "{output}");
        }
    }
}
