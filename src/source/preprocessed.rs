//! The project's lines in the output of `nvcc -E`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use memchr::memmem;

use super::line_markers::{Cursor, LineDirective, Marker, line_directives, unescaped_path};
use super::normal_form::normalised;
use super::tokens::{Token, is_identifier, tokens};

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

#[derive(Debug, Default)]
pub(super) struct File {
    /// The compiler found it through `-isystem`, or in one of its own directories.
    pub is_system: bool,
    /// It has a `#line`, so the compiler's line info does not use the real numbers that are kept here.
    pub is_renumbered: bool,
    /// Its text before any macro was expanded.
    pub written: Option<Rc<[u8]>>,
    /// The lines of code, in order and without blank ones.
    pub lines: Vec<CodeLine>,
    /// The `#define` lines, if the text was made with `-dD`.
    pub definitions: Vec<CodeLine>,
}

/// A source as the compiler sees it for one virtual architecture.
#[derive(Debug, Default)]
pub struct Preprocessed {
    pub(super) files: BTreeMap<PathBuf, File>,
    /// Stands for a file that only another text includes.
    absent: File,
}

/// A file of the project, as it is on the disk.
#[derive(Clone)]
pub struct ProjectFile {
    /// Its one name, however it was reached.
    pub path: PathBuf,
    pub text: Rc<[u8]>,
}

/// A file that the preprocessor has entered and not yet left.
struct OpenFile<'a> {
    /// `None` for a file of the toolkit.
    path: Option<PathBuf>,
    cursor: Cursor<'a>,
}

impl Preprocessed {
    /// Sorts the lines of a preprocessor's output by the file that each came from, and keeps those of the project's
    /// files.
    ///
    /// `project_file` is asked once for each file that was read. It returns `None` for one that is not the project's.
    pub fn parse(text: &[u8], mut project_file: impl FnMut(&Path) -> Option<ProjectFile>) -> Self {
        let mut parsed = Self::default();
        let mut known: HashMap<&[u8], Option<(ProjectFile, Vec<LineDirective>)>> = HashMap::new();
        let mut open_files: Vec<OpenFile> = Vec::new();
        let mut current: Option<&mut File> = None;
        for line in text.split(|&byte| byte == b'\n') {
            let Some(marker) = Marker::parse(line) else {
                if let (Some(file), Some(open)) = (&mut current, open_files.last_mut()) {
                    file.add(open.cursor.number, line.trim_ascii());
                    file.is_renumbered |= open.cursor.is_renumbered;
                    open.cursor.number += 1;
                }
                continue;
            };
            if marker.leaves_a_file() && open_files.len() > 1 {
                open_files.pop();
            }
            match open_files.last_mut() {
                Some(open) if !marker.enters_a_file() => open.cursor.follow(&marker),
                _ => {
                    let file = known.entry(marker.quoted_path).or_insert_with(|| {
                        let is_a_file = !marker.is_built_in();
                        let file = if is_a_file { project_file(&unescaped_path(marker.quoted_path)) } else { None }?;
                        let directives = line_directives(&file.text);
                        Some((file, directives))
                    });
                    open_files.push(parsed.enter(&marker, file.clone()));
                }
            }
            let path = open_files.last().and_then(|open| open.path.as_ref());
            current = path.and_then(|path| parsed.files.get_mut(path));
        }
        parsed
    }

    /// Starts to read the file that `marker` enters, and makes room for its lines if it is the project's.
    fn enter<'a>(&mut self, marker: &Marker<'a>, file: Option<(ProjectFile, Vec<LineDirective>)>) -> OpenFile<'a> {
        let Some((ProjectFile { path, text }, directives)) = file else {
            return OpenFile { path: None, cursor: Cursor::at(marker, Vec::new()) };
        };
        let file = self.files.entry(path.clone()).or_default();
        file.is_system |= marker.enters_a_system_header();
        file.written = Some(text);
        OpenFile { path: Some(path), cursor: Cursor::at(marker, directives) }
    }

    /// Returns true if the project's lines of code are the same in both texts.
    pub fn has_same_code_as(&self, other: &Self) -> bool {
        self.compared_files(other).all(|(_, one, other)| one.lines == other.lines)
    }

    /// Returns true if the texts differ in a line that declares, instantiates or launches a kernel.
    pub fn declares_other_kernels_than(&self, other: &Self) -> bool {
        self.compared_files(other).any(|(_, one, other)| one.kernel_lines() != other.kernel_lines())
    }

    /// Counts how often `name` occurs in the project's lines.
    pub(super) fn mentions(&self, name: Token) -> usize {
        self.files.values().map(|file| mentions_in(&file.lines, name)).sum()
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
        let paths: BTreeSet<_> = self.files.keys().chain(other.files.keys()).collect();
        paths.into_iter().filter_map(|path| match (self.files.get(path), other.files.get(path)) {
            (Some(only), None) | (None, Some(only)) if only.is_system && only.kernel_lines().is_empty() => None,
            (one, other) => Some((path.as_path(), one.unwrap_or(&self.absent), other.unwrap_or(&self.absent))),
        })
    }
}

impl File {
    /// Returns true if the header belongs to the system or to an installed package, and not to the project.
    fn is_installed(&self, path: &Path) -> bool {
        self.is_system || path.iter().any(|part| part == "site-packages" || part == "dist-packages")
    }

    /// Returns the lines from `first` to `last`.
    pub fn between(&self, first: Position, last: Position) -> &[CodeLine] {
        let start = self.lines.partition_point(|line| line.position < first);
        &self.lines[start..self.lines.partition_point(|line| line.position <= last)]
    }

    /// Returns the numbers by which line info knows the lines from `first` to `last`, or `None` if they are not known.
    pub fn lines_in_line_info(&self, first: Position, last: Position) -> Option<RangeInclusive<u32>> {
        let is_in_order = !self.is_renumbered && first.inclusion == last.inclusion;
        if is_in_order { Some(first.number..=last.number) } else { None }
    }

    /// Adds a line of the preprocessor's output: a macro's definition, or code. Of pragmas, only `pack` changes a result.
    fn add(&mut self, number: u32, text: &[u8]) {
        if text.starts_with(b"#define ") {
            self.definitions.push(CodeLine { position: Position { inclusion: 0, number }, text: text.into() });
        } else if text.starts_with(b"#pragma pack") || !(text.is_empty() || text.starts_with(b"#")) {
            self.add_code(number, text);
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

    /// Returns the lines that declare, launch or instantiate a kernel, as tokens.
    fn kernel_lines(&self) -> Vec<Vec<Token<'_>>> {
        let texts = self.lines.iter().map(|line| line.text.as_slice());
        texts
            .filter(|text| declares_a_kernel(text) || memmem::find(text, b"<<<").is_some() || is_instantiation(text))
            .map(|text| normalised(tokens(text)))
            .collect()
    }
}

pub(super) fn all_tokens(lines: &[CodeLine]) -> impl Iterator<Item = Token<'_>> {
    lines.iter().flat_map(|line| tokens(&line.text))
}

pub(super) fn mentions_in(lines: &[CodeLine], name: Token) -> usize {
    let finder = memmem::Finder::new(name);
    let candidates = lines.iter().filter(|line| finder.find(&line.text).is_some());
    candidates.flat_map(|line| tokens(&line.text)).filter(|&token| token == name).count()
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
