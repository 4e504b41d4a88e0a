//! The proof behind a repair: between two architectures, a file changes in nothing but the code that it loses.
//!
//! Such a file agrees with every other file of the build, whichever of the two it gets.

use std::collections::BTreeSet;
use std::path::Path;

use super::hunks::{Hunk, hunks_in_file};
use super::macro_values::{MacroTexts, changed_macro_in};
use super::normal_form::attributes;
use super::outline::{Declaration, Function, Outline, trapping_functions};
use super::preprocessed::{File, Preprocessed, SourceLine, all_tokens, mentions_in};
use super::statements::{Traps, statements};
use super::suspect::Suspect;
use super::tokens::Token;

/// A source for the architecture that a repair would give it, and for the GPU's own.
pub struct Comparison<'a> {
    pub repaired: &'a Preprocessed,
    pub own: &'a Preprocessed,
    /// The lines that the GPU's own architecture excludes, with nothing in their place.
    pub lost_lines: &'a [SourceLine],
    /// The kernels that do nothing for the GPU's own architecture, without namespaces or template arguments. `None` if
    /// the source does not compile for it.
    pub idle_kernels: Option<&'a BTreeSet<String>>,
}

/// The differences besides the loss. Each counts if it is in use for its own architecture.
#[derive(Debug, Default)]
pub struct OtherChanges {
    pub in_repaired: Vec<Suspect>,
    pub in_own: Vec<Suspect>,
}

/// One file's text for one of the two architectures.
struct Side<'a> {
    text: &'a Preprocessed,
    file: &'a File,
    outline: Outline<'a>,
}

impl<'a> Comparison<'a> {
    pub fn other_changes(&self) -> OtherChanges {
        let traps = trapping_functions(self.repaired);
        let mut changes = OtherChanges::default();
        for (path, repaired, own) in self.differing_files() {
            for hunk in hunks_in_file(path, repaired.file, own.file, &repaired.outline) {
                if self.is_lost(&hunk) || !may_change_a_result(&hunk, &traps) {
                    continue;
                }
                let mut functions = hunk.functions.clone();
                functions.retain(|function| !self.is_lost_whole(function));
                changes.in_repaired.extend(repaired.changes(&hunk, &functions, &own));
                changes.in_own.extend(own.changes(&hunk, &hunk.functions_in(&own.outline), &repaired));
            }
        }
        changes
    }

    /// Returns true if the repair brings back any line. Only then can [`Self::changed_macro`] find anything.
    pub fn restores_lines(&self) -> bool {
        !self.restored_hunks().is_empty()
    }

    /// Returns the definition of a macro that the restored lines use, and that other files get with another value. No
    /// text shows that, as only one architecture compiles those lines.
    pub fn changed_macro(&self, texts: &MacroTexts) -> Option<SourceLine> {
        changed_macro_in(&self.restored_hunks(), texts)
    }

    /// Returns the hunks with lines that only the repair has, or that are a part of the loss.
    fn restored_hunks(&self) -> Vec<Hunk<'a>> {
        let mut hunks = Vec::new();
        for (path, repaired, own) in self.differing_files() {
            hunks.extend(hunks_in_file(path, repaired.file, own.file, &repaired.outline));
        }
        hunks.retain(|hunk| !hunk.before.is_empty() && (hunk.after.is_empty() || self.is_lost(hunk)));
        hunks
    }

    fn differing_files(&self) -> impl Iterator<Item = (&'a Path, Side<'a>, Side<'a>)> {
        let side = |text, file| Side { text, file, outline: Outline::of(file) };
        let files = self.repaired.compared_files(self.own).filter(|(_, one, other)| one.lines != other.lines);
        files.map(move |(path, repaired, own)| (path, side(self.repaired, repaired), side(self.own, own)))
    }

    /// Returns true for lost lines, and for any line of a kernel that has lost its whole body.
    fn is_lost(&self, hunk: &Hunk) -> bool {
        let kernel = hunk.enclosing_function().and_then(|function| str::from_utf8(function.name?).ok());
        self.lost_lines.contains(&hunk.first_line())
            || kernel.zip(self.idle_kernels).is_some_and(|(kernel, idle)| idle.contains(kernel))
    }

    /// Returns true if the GPU's own architecture lacks the function, and nothing else takes its calls.
    fn is_lost_whole(&self, function: &Function) -> bool {
        let Some(name) = function.name else { return false };
        if self.idle_kernels.is_some() {
            return self.own.mentions(name) == 0;
        }
        // Its calls may be why the source does not compile.
        let mut files = self.own.files.values().filter(|file| mentions_in(&file.lines, name) > 0);
        files.all(|file| Outline::of(file).functions.iter().all(|other| other.name != Some(name)))
    }
}

impl Side<'_> {
    /// Returns what a hunk changes on this side: those `functions`, and any declaration that `other` does not have too.
    fn changes(&self, hunk: &Hunk, functions: &[Function], other: &Self) -> Vec<Suspect> {
        let suspect = |functions| Suspect { line: hunk.first_line(), functions };
        let mut changes = Vec::new();
        for function in functions {
            if !function.is_constexpr {
                changes.push(suspect(self.file.lines_in_line_info(function.first, function.last)));
            } else if self.is_named_elsewhere(function.name) {
                // A call that the compiler evaluates leaves no line info.
                changes.push(suspect(None));
            }
        }
        for declaration in self.declarations_in(hunk) {
            let is_unchanged = other.declarations_in(hunk).any(|same| same.tokens == declaration.tokens);
            let name = declaration.name();
            // If only this side knows the name, every line that uses it differs too, and is judged itself.
            let is_known_to_both = name.is_none_or(|name| other.text.mentions(name) > 0);
            if !is_unchanged && is_known_to_both && self.is_named_elsewhere(name) {
                changes.push(suspect(None));
            }
        }
        changes
    }

    fn declarations_in(&self, hunk: &Hunk) -> impl Iterator<Item = &Declaration<'_>> {
        self.outline.declarations.iter().filter(|declaration| hunk.overlaps(declaration.first, declaration.last))
    }

    /// Returns true unless something has a name that only its own declaration mentions.
    fn is_named_elsewhere(&self, name: Option<Token>) -> bool {
        name.is_none_or(|name| self.text.mentions(name) > 1)
    }
}

/// Returns false if the sides differ only in hints, assertions, traps and messages.
fn may_change_a_result(hunk: &Hunk, traps: &Traps) -> bool {
    let [before, after] = [hunk.before, hunk.after].map(|lines| {
        let working = statements(lines).into_iter().filter(|statement| !statement.only_reports(traps));
        (Vec::from_iter(working.map(|statement| statement.tokens)), attributes(all_tokens(lines)))
    });
    before != after
}
