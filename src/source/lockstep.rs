//! Evidence that a source needs the threads of a warp to run in lockstep: a volatile access to shared memory, or
//! `__activemask`. nvcc keeps them so only for virtual architectures below 7.0.
//!
//! The three tests go from the cheapest to the most exact. Only the last can show that there is such code.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::directives::{Owner, WrittenFile};
use super::line_info::{Location, instructions, project_files};
use super::pasting::pieces_of;
use super::preprocessed::{Preprocessed, SourceLine, all_tokens};
use super::tokens::{Token, is_one_of, joined_lines, tokens};

/// Pairs of directories in the path of the C or C++ library. Its headers say `volatile` on every page.
const STANDARD_DIRECTORIES: [[&str; 2]; 4] = [["usr", "include"], ["include", "c++"], ["lib", "gcc"], ["lib", "clang"]];

/// Code that may rely on lockstep.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LockstepCode {
    pub line: SourceLine,
    /// It is separable code that calls, or may be called by, functions of other files.
    pub spans_files: bool,
}

/// Returns false if the files, as they were written, cannot expand to such code.
pub fn may_be_written_for_lockstep(files: &[WrittenFile]) -> bool {
    let own = files.iter().filter(|file| file.owner == Owner::Project && !is_standard_header(file));
    let texts: Vec<_> = own.map(|file| joined_lines(&file.text)).collect();
    if texts.iter().any(|text| has_a_sign(tokens(text))) {
        return true;
    }
    if texts.iter().all(|text| memmem::find(text, b"##").is_none()) {
        return false;
    }
    let words: HashSet<_> = texts.iter().flat_map(|text| tokens(text)).collect();
    [&b"volatile"[..], b"__activemask"].iter().any(|name| pieces_of(name, |piece| words.contains(piece)).is_some())
}

fn is_standard_header(file: &WrittenFile) -> bool {
    let parts: Vec<_> = file.path.iter().collect();
    let is_in_their_directory = parts.windows(2).any(|pair| STANDARD_DIRECTORIES.iter().any(|known| pair == known));
    is_in_their_directory && memmem::find(&file.text, b"__device__").is_none()
}

/// Returns false if a preprocessed text has no such code. A system header counts only if it has device code.
pub fn may_need_lockstep(text: &Preprocessed) -> bool {
    text.files.values().any(|file| {
        let has_device_code = || all_tokens(&file.lines).any(|token| is_one_of(token, "device global"));
        has_a_sign(all_tokens(&file.lines)) && (!file.is_system || has_device_code())
    })
}

/// The words also count inside a string, which may be inline PTX. `asm volatile` is no access to memory.
fn has_a_sign<'a>(tokens: impl Iterator<Item = Token<'a>>) -> bool {
    let (volatile, active_mask) = (memmem::Finder::new("volatile"), memmem::Finder::new("activemask"));
    let mut previous: Token = b"";
    for token in tokens {
        let is_volatile = volatile.find(token).is_some() && !is_one_of(previous, "asm __asm __asm__");
        if is_volatile || active_mask.find(token).is_some() {
            return true;
        }
        previous = token;
    }
    false
}

/// Returns the first such code of the project's own, from optimised PTX with line info.
///
/// `project_file` gives the one name of a file that the PTX names, or `None` if it is not the project's.
pub fn lockstep_code(ptx: &[u8], project_file: impl FnMut(&Path) -> Option<PathBuf>) -> Option<LockstepCode> {
    let files = project_files(ptx, project_file);
    let in_project =
        |location: Location| Some(SourceLine { file: files.get(&location.file)?.clone(), number: location.line });
    let has = |text: &str| memmem::find(ptx, text.as_bytes()).is_some();
    let spans_files =
        has(".visible .func") || ptx.split(|&byte| byte == b'\n').any(declares_a_function_of_another_file);
    let may_point_to_shared_memory = spans_files || has(".shared");
    for instruction in instructions(ptx) {
        let line = if memmem::find(instruction.text, b"activemask.").is_some() {
            // `__activemask` is itself a function of the toolkit. Its other functions call it from one level deeper.
            in_project(instruction.location).or(instruction.inlined_at.and_then(in_project))
        } else if may_point_to_shared_memory && is_volatile_and_may_be_shared(instruction.text) {
            in_project(instruction.location)
        } else {
            None
        };
        if let Some(line) = line {
            return Some(LockstepCode { line, spans_files });
        }
    }
    None
}

/// The runtime's own functions, such as `vprintf`, have C names.
fn declares_a_function_of_another_file(line: &[u8]) -> bool {
    line.starts_with(b".extern .func") && memmem::find(line, b" _Z").is_some()
}

/// An access that names no state space goes through a generic pointer.
fn is_volatile_and_may_be_shared(instruction: &[u8]) -> bool {
    let Some(start) = memmem::find(instruction, b".volatile.") else { return false };
    let state_space = &instruction[start + b".volatile.".len()..];
    !state_space.starts_with(b"global") && !state_space.starts_with(b"local")
}
