//! Reading what a compiler or a linker has printed. No other file looks into such text.

use crate::text::shown;

/// What they say when memory has run out, in lower case. The kernel then sends SIGKILL to one of nvcc's steps.
const LACK_OF_MEMORY: [&str; 7] = [
    "killed signal",
    "signal 9",
    "signal: killed",
    "out of memory",
    "cannot allocate memory",
    "memory exhausted",
    "bad_alloc",
];
/// What compilers, shells and the C library say when the machine has failed them in another way, in lower case.
const MACHINE_FAILURES: [&str; 13] = [
    "terminated signal",
    "terminated with signal",
    "due to signal",
    "no space left",
    "disk quota",
    "file size limit",
    "file too large",
    "broken pipe",
    "too many open files",
    "resource temporarily unavailable",
    "input/output error",
    "error while writing",
    "open output file",
];
const LINKERS: [&str; 4] = ["nvlink error", "nvlink fatal", "ld returned", "linker command failed"];
/// How the message starts, after the place in a source, if it is an error that ends the compile at once.
const FATAL: [&str; 3] = ["fatal", "catastrophic", "internal"];
/// GNU ld names no severity.
const LINK_ERRORS: [&str; 3] = ["undefined reference", "relocation truncated", "cannot find -l"];
const MAX_ERROR: usize = 300;

/// A tool's standard error, without its colours.
pub struct Messages(String);

impl Messages {
    pub fn new(output: &[u8]) -> Self {
        Self(console::strip_ansi_codes(&String::from_utf8_lossy(output)).into_owned())
    }

    /// Returns the tool's own lines. Indented ones quote the source, which may hold any word.
    pub(super) fn lines(&self) -> impl Iterator<Item = &str> {
        self.0.lines().filter(|line| !line.starts_with([' ', '\t']) && !line.is_empty())
    }

    pub(super) fn errors(&self) -> impl Iterator<Item = &str> {
        self.lines().filter(|line| is_error(line))
    }

    /// Returns the first error, or else the first line, cut to fit a message.
    pub fn headline(&self) -> Option<String> {
        let line = self.errors().next().or(self.lines().next())?;
        Some(format!("{:.MAX_ERROR$}", shown(line.as_bytes())))
    }

    /// Like [`Self::headline`], for a tool that has failed and so owes a reason.
    pub fn reason(&self) -> String {
        self.headline().unwrap_or_else(|| "it gave no reason".into())
    }

    /// Returns true if a tool was killed, or the machine failed it.
    pub fn show_machine_failure(&self) -> bool {
        self.show_lack_of_memory() || self.has_line("Terminated") || self.say_any(&MACHINE_FAILURES)
    }

    pub fn show_lack_of_memory(&self) -> bool {
        self.has_line("Killed") || self.say_any(&LACK_OF_MEMORY)
    }

    /// Returns true if a linker could not reach one section from another.
    pub fn show_overflow(&self) -> bool {
        let tells = |line: &str| line.contains("truncated to fit") || line.contains("out of range");
        self.lines().any(|line| line.contains("relocation") && tells(line))
    }

    pub fn are_from_a_linker(&self) -> bool {
        self.say_any(&LINKERS)
    }

    /// Returns true if the preprocessor gave up before the end of the source. After an `#error` it goes on.
    pub fn show_fatal_error(&self) -> bool {
        self.errors().any(|error| without_place(error).starts_with("fatal error"))
    }

    /// A shell reports a death by signal in a line of its own.
    fn has_line(&self, wanted: &str) -> bool {
        self.lines().any(|line| line.trim() == wanted)
    }

    fn say_any(&self, phrases: &[&str]) -> bool {
        self.lines().map(own_words).any(|words| phrases.iter().any(|phrase| words.contains(phrase)))
    }
}

/// Returns true if a line names an error. A path, or what is quoted from a source, may hold any word.
fn is_error(line: &str) -> bool {
    let message = without_place(line);
    if message.len() < line.len() {
        return FATAL.iter().chain(&LINK_ERRORS).chain(&["error"]).any(|start| message.starts_with(start));
    }
    // Such as `In file included from a.h:1,` and `k.cu: In function 'void f(error e)':`.
    let leads_to_the_next = line.ends_with([':', ',']);
    let is_warning = ["warning:", "warning :", " warning "].iter().any(|word| line.contains(word));
    let words = ["error:", "error ", "fatal:", "fatal "].iter().chain(&LINK_ERRORS);
    !leads_to_the_next && !is_warning && words.into_iter().any(|word| line.contains(word))
}

/// Returns the part of a line that is the tool's own, in lower case. A diagnostic about a line of the source may quote
/// anything from that source, so it counts only if it is fatal.
fn own_words(line: &str) -> String {
    let message = without_place(line);
    let is_fatal = FATAL.iter().any(|start| message.starts_with(start)) && !message.contains("#error");
    if is_fatal || message.len() == line.len() { message.to_lowercase() } else { String::new() }
}

/// Returns what follows `k.cu(12): ` or `k.cu:12:3: `, or the whole line if it starts with no place in a source.
fn without_place(line: &str) -> &str {
    match line.split_once(": ") {
        Some((place, message)) if is_place_in_source(place) => message,
        _ => line,
    }
}

fn is_place_in_source(text: &str) -> bool {
    let (before, number) = text.trim_end_matches(')').rsplit_once([':', '(']).unwrap_or_default();
    !before.is_empty() && !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns the file or the tool that an error starts with, as in `src/k.cu(3)` or `src/k.cu:3:1`.
pub fn origin_of(error: &str) -> &str {
    error.split(['(', ':']).next().unwrap_or(error).trim()
}

/// Returns the header of which GCC or clang says that it was not found.
pub(super) fn missing_header(error: &str) -> Option<&str> {
    let before = error.split_once(": No such file").or(error.split_once("' file not found"))?.0;
    before.rsplit([' ', '\'']).next()
}

/// Returns what follows `-l` in a library of which GNU ld, lld or mold says that it was not found.
pub(super) fn missing_link_name(error: &str) -> Option<&str> {
    let phrases = ["cannot find -l", "unable to find library -l", "library not found: "];
    phrases.iter().find_map(|phrase| error.split_once(phrase))?.1.split([':', ' ']).next()
}

/// Returns an error with nvcc's quotes in place of GCC's, and without a name that GCC only suggests.
pub(super) fn normalised(error: &str) -> String {
    error.split("; did you mean").next().unwrap_or(error).replace(['\'', '‘', '’'], "\"")
}

/// Returns the name of which a [`normalised`] error says that it is not declared, with its namespace.
pub(super) fn undeclared_name(error: &str) -> Option<String> {
    const AFTER_A_NAME: [&str; 6] = [
        " is undefined",
        " does not name a",
        " was not declared",
        " has not been declared",
        " undeclared",
        " that depend on a template parameter",
    ];
    match without_place(error).split('"').collect::<Vec<_>>()[..] {
        [_, scope, " has no member " | " has no member class ", name, ..]
        | [_, name, " is not a member of " | " in namespace ", scope, ..] => Some(format!("{scope}::{name}")),
        [before, name, after, ..]
            if before.ends_with("implicit declaration of function ")
                || AFTER_A_NAME.iter().any(|words| after.starts_with(words)) =>
        {
            Some(name.into())
        }
        _ => None,
    }
}

pub fn is_missing_file(error: &str) -> bool {
    error.contains("No such file")
}

/// Returns true if ptxas has refused the code, and does not give the target as its reason.
pub fn is_ptxas_error_on_any_target(error: &str) -> bool {
    error.starts_with("ptxas") && !error.contains(".target")
}

pub fn is_undefined_reference(error: &str) -> bool {
    error.contains("undefined reference")
}

/// Returns an `#error` without its place, and without the flag that nvcc suggests, which only brings other errors.
pub fn gist(error: &str) -> &str {
    let message = error.split_once("#error").map_or(error, |(_, message)| message.trim_start_matches([' ', '-']));
    message.split(" The nvcc flag").next().unwrap_or(message).trim_end_matches(['.', '!'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_neither_makes_nor_hides_an_error() {
        for (output, first) in [
            ("warnings/old.cu(3): error: no", Some("warnings/old.cu(3): error: no")),
            ("k.cu:2:2: error: #error warning: old", Some("k.cu:2:2: error: #error warning: old")),
            ("fatal/k.cu(3): warning #177-D: variable \"error \" was never used", None),
            ("In file included from fatal error.h:1,\nk.cu: In function 'void f(error e)':", None),
            ("nvcc warning : an error is coming\nnvcc fatal   : no", Some("nvcc fatal   : no")),
            ("k.cu:3: undefined reference to `f'", Some("k.cu:3: undefined reference to `f'")),
        ] {
            assert_eq!(Messages::new(output.as_bytes()).errors().next(), first, "{output}");
        }
    }

    #[test]
    fn only_the_tools_own_words_tell_of_memory() {
        for (output, expected) in [
            ("nvcc error   : 'cicc' died due to signal 11 (Invalid memory reference)", false),
            ("memory/k.cu:9:1: fatal error: error writing to /tmp/k.s: No space left on device", false),
            ("nvcc error   : 'cicc' died due to signal 9 (Kill signal)", true),
            ("cc1plus: out of memory allocating 65536 bytes", true),
            ("Killed", true),
        ] {
            assert_eq!(Messages::new(output.as_bytes()).show_lack_of_memory(), expected, "{output}");
        }
    }
}
