//! The places in which two preprocessed texts differ.
//!
//! Both come from the same files, so lines are matched by their numbers, and no search for a shortest edit is needed.

use std::cmp::Ordering;
use std::path::Path;

use super::outline::{Function, Outline};
use super::preprocessed::{CodeLine, File, Position, Preprocessed, SourceLine};
use super::statements::{Statement, is_tuning, statements};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum HunkKind {
    /// An `#if` chose other lines.
    Branch,
    /// A macro in one line expanded to something else.
    Expansion,
}

/// Adjacent lines that differ, and the code around them.
pub(super) struct Hunk<'a> {
    pub path: &'a Path,
    /// The whole file, as it was before.
    pub file: &'a File,
    pub kind: HunkKind,
    pub before: &'a [CodeLine],
    pub after: &'a [CodeLine],
    /// The functions of `file` that overlap the hunk.
    pub functions: Vec<Function<'a>>,
}

pub(super) struct ChangedStatements<'a> {
    pub removed: Vec<Statement<'a>>,
    pub added: Vec<Statement<'a>>,
}

/// Returns each place where the statements of two preprocessed texts differ, with the functions that it lies in.
pub(super) fn hunks<'a>(before: &'a Preprocessed, after: &'a Preprocessed) -> Vec<Hunk<'a>> {
    let mut hunks = Vec::new();
    for (path, old, new) in before.compared_files(after).filter(|(_, old, new)| old.lines != new.lines) {
        hunks.extend(hunks_in_file(path, old, new, &Outline::of(old)));
    }
    hunks.retain(|hunk| statements(hunk.before) != statements(hunk.after));
    hunks
}

/// Returns each place where two versions of one file differ at all, if only in a hint. `outline` is that of `old`.
pub(super) fn hunks_in_file<'a>(path: &'a Path, old: &'a File, new: &'a File, outline: &Outline<'a>) -> Vec<Hunk<'a>> {
    let mut hunks = Vec::new();
    for (kind, before, after) in differences(&old.lines, &new.lines) {
        let mut hunk = Hunk { path, file: old, kind, before, after, functions: Vec::new() };
        hunk.functions = hunk.functions_in(outline);
        hunks.push(hunk);
    }
    hunks
}

/// Returns the runs of lines that differ between two versions of one file, each with its old and its new side.
fn differences<'a>(
    mut old: &'a [CodeLine],
    mut new: &'a [CodeLine],
) -> Vec<(HunkKind, &'a [CodeLine], &'a [CodeLine])> {
    let mut found = Vec::new();
    while !old.is_empty() || !new.is_empty() {
        let (only_old, only_new) = lines_before_a_common_one(old, new);
        let (kind, old_count, new_count) =
            if only_old + only_new > 0 { (HunkKind::Branch, only_old, only_new) } else { (HunkKind::Expansion, 1, 1) };
        let (before, after) = (&old[..old_count], &new[..new_count]);
        if before != after {
            found.push((kind, before, after));
        }
        (old, new) = (&old[old_count..], &new[new_count..]);
    }
    found
}

/// Counts the lines of each side that come before the first position which both have.
fn lines_before_a_common_one(old: &[CodeLine], new: &[CodeLine]) -> (usize, usize) {
    let (mut only_old, mut only_new) = (0, 0);
    while let (Some(one), Some(other)) = (old.get(only_old), new.get(only_new)) {
        match one.position.cmp(&other.position) {
            Ordering::Less => only_old += 1,
            Ordering::Greater => only_new += 1,
            Ordering::Equal => return (only_old, only_new),
        }
    }
    (old.len(), new.len())
}

impl<'a> Hunk<'a> {
    /// Returns the first and last position of either side.
    pub fn span(&self) -> (Position, Position) {
        let mut positions = self.before.iter().chain(self.after).map(|line| line.position);
        let start = positions.next().expect("a hunk has a line on at least one side");
        positions.fold((start, start), |(first, last), position| (first.min(position), last.max(position)))
    }

    pub fn overlaps(&self, first: Position, last: Position) -> bool {
        let span = self.span();
        first <= span.1 && span.0 <= last
    }

    pub fn functions_in(&self, outline: &Outline<'a>) -> Vec<Function<'a>> {
        let (first, last) = self.span();
        outline.functions.iter().filter(|function| function.first <= last && first <= function.last).copied().collect()
    }

    pub fn first_line(&self) -> SourceLine {
        let position = self.before.first().map_or(self.span().0, |line| line.position);
        SourceLine { file: self.path.into(), number: position.number }
    }

    /// Returns the function whose body the hunk is a part of. A hunk that holds whole functions has none.
    pub fn enclosing_function(&self) -> Option<&Function<'a>> {
        let [function] = self.functions.as_slice() else { return None };
        let (first, last) = self.span();
        let is_a_part = function.first < first || last < function.last;
        if is_a_part || self.kind == HunkKind::Expansion { Some(function) } else { None }
    }

    /// An expansion may leave other statements of its line as they were.
    pub fn changed_statements(&self) -> ChangedStatements<'a> {
        let (before, after) = (statements(self.before), statements(self.after));
        match self.kind {
            HunkKind::Branch => ChangedStatements { removed: before, added: after },
            HunkKind::Expansion => {
                ChangedStatements { removed: without(&before, &after), added: without(&after, &before) }
            }
        }
    }

    /// Returns true if the sides differ in nothing but numbers, such as a tile size.
    pub fn is_tuning(&self) -> bool {
        is_tuning(&statements(self.before), &statements(self.after))
    }
}

/// Returns the statements that do not also occur in `unwanted`.
pub(super) fn without<'a>(statements: &[Statement<'a>], unwanted: &[Statement]) -> Vec<Statement<'a>> {
    let mut kept = statements.to_vec();
    kept.retain(|statement| unwanted.iter().all(|other| other.tokens != statement.tokens));
    kept
}
