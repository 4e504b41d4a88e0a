//! The source lines from which nvcc generated code, read from the `.loc` and `.file` directives of PTX.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::line_markers::unescaped_path;
use super::tokens::{Token, integer, tokens};

#[derive(Debug, Default)]
pub struct UsedLines(HashMap<PathBuf, BTreeSet<u32>>);

#[derive(Clone, Copy)]
pub(super) struct Location {
    /// The number that a `.file` directive gives the file.
    pub file: u64,
    pub line: u32,
}

/// A line of PTX, and the line of source that it comes from.
pub(super) struct Instruction<'a> {
    pub text: &'a [u8],
    pub location: Location,
    /// The call of its function, if that was inlined.
    pub inlined_at: Option<Location>,
}

impl UsedLines {
    /// Collects the source lines that the `.loc` directives of a PTX text name.
    ///
    /// `project_file` gives the one name of a file that the PTX names, or `None` if it is not the project's.
    pub fn in_ptx(ptx: &[u8], project_file: impl FnMut(&Path) -> Option<PathBuf>) -> Self {
        let mut lines: HashMap<u64, BTreeSet<u32>> = HashMap::new();
        for location in trimmed_lines(ptx).filter_map(|line| location(tokens(line.strip_prefix(b".loc")?))) {
            lines.entry(location.file).or_default().insert(location.line);
        }
        let mut used = Self::default();
        for (file, path) in project_files(ptx, project_file) {
            used.0.entry(path).or_default().extend(lines.remove(&file).unwrap_or_default());
        }
        used
    }

    pub(super) fn has_any(&self, file: &Path, lines: RangeInclusive<u32>) -> bool {
        self.0.get(file).is_some_and(|used| used.iter().any(|number| lines.contains(number)))
    }
}

/// Returns each line that follows a `.loc`.
pub(super) fn instructions(ptx: &[u8]) -> impl Iterator<Item = Instruction<'_>> {
    let (mut latest, mut inlined_at) = (None, None);
    trimmed_lines(ptx).filter_map(move |text| {
        if let Some(operands) = text.strip_prefix(b".loc")
            && let Some(location_here) = location(tokens(operands))
        {
            latest = Some(location_here);
            inlined_at = location(tokens(operands).skip_while(|&token| token != b"inlined_at").skip(1));
            return None;
        }
        Some(Instruction { text, location: latest?, inlined_at })
    })
}

/// Returns the project's files by their numbers.
pub(super) fn project_files(
    ptx: &[u8],
    mut project_file: impl FnMut(&Path) -> Option<PathBuf>,
) -> HashMap<u64, PathBuf> {
    let all = trimmed_lines(ptx).filter_map(|line| numbered_file(line.strip_prefix(b".file")?));
    all.filter_map(|(number, path)| Some((number, project_file(&path)?))).collect()
}

fn trimmed_lines(ptx: &[u8]) -> impl Iterator<Item = &[u8]> {
    ptx.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_start)
}

/// Reads the `1 12` of `.loc 1 12 5`.
fn location<'a>(operands: impl Iterator<Item = Token<'a>>) -> Option<Location> {
    let mut numbers = operands.map_while(integer);
    Some(Location { file: numbers.next()?, line: numbers.next()?.try_into().ok()? })
}

/// Reads the `1 "k.cu"` of `.file 1 "k.cu"`.
fn numbered_file(operands: &[u8]) -> Option<(u64, PathBuf)> {
    let mut tokens = tokens(operands);
    let index = integer(tokens.next()?)?;
    let literal = tokens.next()?.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    Some((index, unescaped_path(literal)))
}
