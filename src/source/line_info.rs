//! The source lines from which nvcc generated code, read from the `.loc` and `.file` directives of PTX.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::line_markers::unescaped_path;
use super::tokens::{integer, tokens};

#[derive(Debug, Default)]
pub struct UsedLines(HashMap<PathBuf, BTreeSet<u32>>);

impl UsedLines {
    /// Collects the source lines that the `.loc` directives of a PTX text name.
    ///
    /// `project_file` gives the one name of a file that the PTX names, or `None` if it is not the project's.
    pub fn in_ptx(ptx: &[u8], mut project_file: impl FnMut(&Path) -> Option<PathBuf>) -> Self {
        let mut lines: HashMap<u64, BTreeSet<u32>> = HashMap::new();
        let mut paths = Vec::new();
        for line in ptx.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_start) {
            if let Some((index, number)) = line.strip_prefix(b".loc").and_then(location) {
                lines.entry(index).or_default().insert(number);
            } else if let Some(file) = line.strip_prefix(b".file").and_then(numbered_file) {
                paths.push(file);
            }
        }
        let mut used = Self::default();
        for (index, path) in paths {
            if let Some(path) = project_file(&path) {
                used.0.entry(path).or_default().extend(lines.remove(&index).unwrap_or_default());
            }
        }
        used
    }

    pub(super) fn has_any(&self, file: &Path, lines: RangeInclusive<u32>) -> bool {
        self.0.get(file).is_some_and(|used| used.iter().any(|number| lines.contains(number)))
    }
}

/// Reads the `1 12` of `.loc 1 12 5`.
fn location(operands: &[u8]) -> Option<(u64, u32)> {
    let mut numbers = tokens(operands).map_while(integer);
    Some((numbers.next()?, numbers.next()?.try_into().ok()?))
}

/// Reads the `1 "k.cu"` of `.file 1 "k.cu"`.
fn numbered_file(operands: &[u8]) -> Option<(u64, PathBuf)> {
    let mut tokens = tokens(operands);
    let index = integer(tokens.next()?)?;
    let literal = tokens.next()?.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    Some((index, unescaped_path(literal)))
}
