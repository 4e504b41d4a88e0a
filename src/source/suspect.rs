//! Lines that matter only if the program uses them.

use std::ops::RangeInclusive;

use super::line_info::UsedLines;
use super::preprocessed::SourceLine;

/// Lines that differ between two architectures. That counts only if they are in use.
#[derive(Debug)]
pub struct Suspect {
    pub line: SourceLine,
    /// The lines of the functions that it lies in. `None` if it is in use without a trace in the code, as a type is.
    pub(super) functions: Option<RangeInclusive<u32>>,
}

impl Suspect {
    /// Returns true if it takes a compile to tell whether the lines are in use.
    pub fn needs_line_info(&self) -> bool {
        self.functions.is_some()
    }

    pub fn is_among(&self, used: &UsedLines) -> bool {
        self.functions.as_ref().is_none_or(|lines| used.has_any(&self.line.file, lines.clone()))
    }
}
