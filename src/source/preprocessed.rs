//! The project's lines in the output of `nvcc -E`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::normal_form::normalised;
use super::tokens::{Token, is_identifier, tokens};
use crate::os::as_path;

/// The value that `__CUDA_ARCH_LIST__` must have in the text. A line that holds it depends on the target list.
pub const TARGET_LIST_MARK: &str = "7654321";

/// One line of one file, as messages name it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub file: PathBuf,
    pub number: u32,
}

/// Where a line stands in a file's text. A file that is included twice has each of its line numbers twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub inclusion: u32,
    pub number: u32,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct CodeLine {
    pub position: Position,
    pub text: Vec<u8>,
}

/// A `#define` of a macro that takes no arguments and has a value.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Definition {
    pub number: u32,
    pub value: Vec<u8>,
}

#[derive(Debug, Default)]
pub(super) struct File {
    /// The compiler found it through `-isystem`, or in one of its own directories.
    pub is_system: bool,
    /// The lines of code, in order and without blank ones.
    pub lines: Vec<CodeLine>,
    /// The definitions of each macro, if the text was made with `-dD`.
    pub macros: BTreeMap<Vec<u8>, Vec<Definition>>,
}

/// A source as the compiler sees it for one virtual architecture.
#[derive(Debug, Default)]
pub struct Preprocessed {
    pub(super) files: BTreeMap<PathBuf, File>,
}

/// `# 12 "kernel.cuh" 1 3`: the next line is line 12 of that file.
struct Marker<'a> {
    number: u32,
    quoted_path: &'a [u8],
    flags: &'a [u8],
}

impl Preprocessed {
    /// Sorts the lines of a preprocessor's output by the file that each came from, and keeps those of the project's
    /// files.
    ///
    /// `project_file` gives the one name of a file that the text names, or `None` if it is not the project's.
    pub fn parse(text: &[u8], mut project_file: impl FnMut(&Path) -> Option<PathBuf>) -> Self {
        let mut parsed = Self::default();
        let mut paths: HashMap<&[u8], Option<PathBuf>> = HashMap::new();
        let mut current: Option<&mut File> = None;
        let mut number = 0;
        for line in text.split(|&byte| byte == b'\n') {
            let Some(marker) = Marker::parse(line) else {
                if let Some(file) = &mut current {
                    file.add(number, line.trim_ascii());
                }
                number += 1;
                continue;
            };
            number = marker.number;
            let path = paths.entry(marker.quoted_path).or_insert_with(|| project_file(&marker.path()?));
            current = path.as_ref().map(|path| parsed.files.entry(path.clone()).or_default());
            if let Some(file) = &mut current {
                file.is_system |= marker.enters_a_system_header();
            }
        }
        parsed
    }

    /// Returns true if the project's lines of code are the same in both texts.
    pub fn has_same_code_as(&self, other: &Self) -> bool {
        self.compared_files(other).all(|(_, one, other)| one.lines == other.lines)
    }

    /// Returns true if the texts differ in a line that declares, instantiates or launches a kernel.
    pub fn declares_other_kernels_than(&self, other: &Self) -> bool {
        self.compared_files(other).any(|(_, one, other)| one.kernel_lines() != other.kernel_lines())
    }

    /// Returns the first line that declares a kernel here, and is absent from `other`.
    pub fn kernel_missing_from(&self, other: &Self) -> Option<SourceLine> {
        for (path, file, other) in self.compared_files(other) {
            if file.kernel_declarations().count() <= other.kernel_declarations().count() {
                continue;
            }
            if let Some(line) =
                file.kernel_declarations().find(|line| other.between(line.position, line.position).is_empty())
            {
                return Some(SourceLine { file: path.into(), number: line.position.number });
            }
        }
        None
    }

    /// Returns the first line into which `__CUDA_ARCH_LIST__` was expanded.
    pub fn line_with_target_list(&self) -> Option<SourceLine> {
        let mark = memmem::Finder::new(TARGET_LIST_MARK);
        self.files.iter().filter(|(path, file)| !file.is_installed(path)).find_map(|(path, file)| {
            let line = file.lines.iter().find(|line| mark.find(&line.text).is_some())?;
            Some(SourceLine { file: path.clone(), number: line.position.number })
        })
    }

    /// Pairs each file's text in `self` with its text in `other`, which may be empty. A system header that only one of
    /// them includes is left out: the toolkit includes other parts of the C++ library for other targets.
    pub(super) fn compared_files<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a Path, &'a File, &'a File)> {
        static ABSENT: File = File { is_system: false, lines: Vec::new(), macros: BTreeMap::new() };
        let paths: BTreeSet<_> = self.files.keys().chain(other.files.keys()).collect();
        paths.into_iter().filter_map(|path| match (self.files.get(path), other.files.get(path)) {
            (Some(only), None) | (None, Some(only)) if only.is_system && only.kernel_lines().is_empty() => None,
            (one, other) => Some((path.as_path(), one.unwrap_or(&ABSENT), other.unwrap_or(&ABSENT))),
        })
    }
}

impl File {
    /// Returns true if the header belongs to the system or to an installed package, and not to the project.
    pub fn is_installed(&self, path: &Path) -> bool {
        self.is_system || path.iter().any(|part| part == "site-packages" || part == "dist-packages")
    }

    /// Returns the lines from `first` to `last`.
    pub fn between(&self, first: Position, last: Position) -> &[CodeLine] {
        let start = self.lines.partition_point(|line| line.position < first);
        &self.lines[start..self.lines.partition_point(|line| line.position <= last)]
    }

    /// Adds a line of the preprocessor's output: a macro's definition, or code.
    fn add(&mut self, number: u32, text: &[u8]) {
        if let Some(definition) = text.strip_prefix(b"#define ") {
            self.define(number, definition);
        } else if !text.is_empty() && !text.starts_with(b"#") {
            self.add_code(number, text);
        }
    }

    /// Notes the value of a macro that takes no arguments.
    fn define(&mut self, number: u32, definition: &[u8]) {
        let Some(space) = memchr::memchr(b' ', definition) else { return };
        let (name, value) = definition.split_at(space);
        if !name.contains(&b'(') {
            self.macros.entry(name.into()).or_default().push(Definition { number, value: value.into() });
        }
    }

    /// Adds a line of code. If its number is below that of the last, the file has been included once more.
    fn add_code(&mut self, number: u32, text: &[u8]) {
        let inclusion = match self.lines.last_mut() {
            // The expansion of a system header's macro splits a line into pieces, with markers between them.
            Some(last) if last.position.number == number => {
                last.text.push(b' ');
                last.text.extend(text);
                return;
            }
            Some(last) if last.position.number > number => last.position.inclusion + 1,
            Some(last) => last.position.inclusion,
            None => 0,
        };
        self.lines.push(CodeLine { position: Position { inclusion, number }, text: text.into() });
    }

    fn kernel_declarations(&self) -> impl Iterator<Item = &CodeLine> {
        self.lines.iter().filter(|line| declares_a_kernel(&line.text))
    }

    /// Returns the lines that declare, launch or instantiate a kernel, as tokens.
    fn kernel_lines(&self) -> Vec<Vec<Token<'_>>> {
        let texts = self.lines.iter().map(|line| line.text.as_slice());
        texts
            .filter(|text| declares_a_kernel(text) || memmem::find(text, b"<<<").is_some() || is_instantiation(text))
            .map(|text| normalised(tokens(text)))
            .collect()
    }
}

/// This is what the preprocessor makes of `__global__`.
fn declares_a_kernel(line: &[u8]) -> bool {
    memmem::find(line, b"((global))").is_some()
}

/// `template void launch<float>();` may be all that makes an instance of a kernel.
fn is_instantiation(line: &[u8]) -> bool {
    let mut tokens = tokens(line);
    tokens.next() == Some(b"template") && tokens.next().is_some_and(is_identifier)
}

impl<'a> Marker<'a> {
    /// Reads a line marker of the preprocessor, such as `# 12 "k.cu" 1 3`.
    fn parse(line: &'a [u8]) -> Option<Self> {
        let rest = line.strip_prefix(b"# ")?;
        let (open, close) = (memchr::memchr(b'"', rest)?, memchr::memrchr(b'"', rest)?);
        let number = str::from_utf8(&rest[..open]).ok()?.trim().parse().ok()?;
        Some(Self { number, quoted_path: rest.get(open + 1..close)?, flags: &rest[close + 1..] })
    }

    /// Returns `None` for `<built-in>` and `<command-line>`.
    fn path(&self) -> Option<PathBuf> {
        if self.quoted_path.starts_with(b"<") { None } else { Some(unescaped_path(self.quoted_path)) }
    }

    /// Flag 3 alone also marks the expansion of a system header's macro in the project's own file.
    fn enters_a_system_header(&self) -> bool {
        self.flags.starts_with(b" 1 3")
    }
}

/// Reads a path from a string literal, in which a backslash starts three octal digits or escapes one character.
pub(super) fn unescaped_path(mut literal: &[u8]) -> PathBuf {
    let mut path = Vec::new();
    loop {
        let (byte, rest) = match literal {
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', rest @ ..] => {
                ((high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'), rest)
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
            [] => return as_path(&path).into(),
        };
        path.push(byte);
        literal = rest;
    }
}
