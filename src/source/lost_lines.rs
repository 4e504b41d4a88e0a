//! The lines that a change of architecture excludes, where no branch for newer GPUs takes their place.

use std::cell::OnceCell;

use super::hunks::{ChangedStatements, Hunk, HunkKind, hunks, without};
use super::normal_form::{normalised, skip_parentheses};
use super::outline::trapping_functions;
use super::preprocessed::{CodeLine, Preprocessed, all_tokens};
use super::statements::{Effect, Statement, Traps, effect_of, statements};
use super::suspect::Suspect;
use super::tokens::Token;

/// The comparison of a source's text for one architecture, `before`, with its text for another.
pub struct LostLines<'a> {
    before: &'a Preprocessed,
    hunks: Vec<Hunk<'a>>,
    traps: OnceCell<Traps<'a>>,
}

impl<'a> LostLines<'a> {
    pub fn between(before: &'a Preprocessed, after: &'a Preprocessed) -> Self {
        Self { before, hunks: hunks(before, after), traps: OnceCell::new() }
    }

    /// Returns true if any code goes that does something. Only then can [`Self::suspects`] find anything.
    pub fn excludes_code(&self) -> bool {
        self.hunks.iter().any(|hunk| self.lost_effect(hunk) > Effect::Nothing || self.stops_code(hunk))
    }

    /// Returns the lines whose work no branch for newer GPUs takes over.
    ///
    /// `oldest` is the text for a GPU older than any that the source knows. Code which that GPU gets too is a fallback.
    pub fn suspects(&self, oldest: &Preprocessed) -> Vec<Suspect> {
        let hunks = self.hunks.iter().filter(|hunk| self.stops_code(hunk) || self.loses_code(hunk, oldest));
        hunks.filter_map(|hunk| self.suspect(hunk)).collect()
    }

    fn traps(&self) -> &Traps<'a> {
        self.traps.get_or_init(|| trapping_functions(self.before))
    }

    /// Returns whether the statements do work, only synchronise, or do nothing. A call that only traps is nothing.
    fn effect(&self, statements: &[Statement]) -> Effect {
        effect_of(statements, self.traps())
    }

    /// Returns the effect of the statements that a hunk removes. A hunk that only tunes the code removes nothing.
    fn lost_effect(&self, hunk: &Hunk) -> Effect {
        if hunk.is_tuning() { Effect::Nothing } else { self.effect(&hunk.changed_statements().removed) }
    }

    /// Returns true if a hunk excludes code, and what newer GPUs get in its place does less. `oldest` is the text for
    /// the oldest GPU, which shows what is only a fallback.
    fn loses_code(&self, hunk: &Hunk, oldest: &Preprocessed) -> bool {
        let lost = self.lost_effect(hunk);
        if lost == Effect::Nothing {
            return false;
        }
        let (first, last) = hunk.span();
        let fallback = oldest.files.get(hunk.path).map_or(&[][..], |file| file.between(first, last));
        if self.effect(&for_newer_gpus(hunk, fallback)) >= lost {
            return false;
        }
        !is_declaration_for_old_gpus(hunk, fallback)
    }

    /// Returns true if code that stays in the text no longer runs: a `return` or a trap comes before it, or its `if`
    /// becomes false.
    fn stops_code(&self, hunk: &Hunk) -> bool {
        if hunk.enclosing_function().is_none() {
            return false;
        }
        let ChangedStatements { removed: lost, added: gained } = hunk.changed_statements();
        let leaves_at_once = lost.is_empty()
            && gained.iter().all(|statement| !statement.tokens.contains(&&b"if"[..]))
            && gained.iter().any(|statement| statement.leaves(self.traps()))
            && self.effect(&gained) == Effect::Nothing;
        leaves_at_once || self.turns_off_an_if(hunk)
    }

    /// Returns true if a condition stops being true, and its branch does work that no `else` takes over, as in `if
    /// (__CUDA_ARCH__ < 900) work();`.
    fn turns_off_an_if(&self, hunk: &Hunk) -> bool {
        if hunk.kind != HunkKind::Expansion || count_true_conditions(hunk.after) >= count_true_conditions(hunk.before) {
            return false;
        }
        let Some(function) = hunk.enclosing_function() else { return false };
        let rest = normalised(all_tokens(hunk.file.between(hunk.span().0, function.last)));
        let on_this_line = conditions_that_are(b"true", &rest).into_iter().take(count_true_conditions(hunk.before));
        on_this_line.filter_map(|start| branch_without_else(&rest[start..])).any(|branch| {
            let line = CodeLine { position: hunk.span().0, text: branch.join(&b' ') };
            self.effect(&statements([&line])) > Effect::Nothing
        })
    }

    /// Returns `None` if the hunk lies in constexpr functions that nothing calls.
    fn suspect(&self, hunk: &Hunk) -> Option<Suspect> {
        let line = hunk.first_line();
        let (Some(first), Some(last)) = (hunk.functions.first(), hunk.functions.last()) else {
            return Some(Suspect { line, functions: None });
        };
        // A call that the compiler evaluates leaves no line info.
        if hunk.functions.iter().all(|function| function.is_constexpr) {
            let is_called =
                hunk.functions.iter().any(|function| function.name.is_none_or(|name| self.before.mentions(name) > 1));
            return if is_called { Some(Suspect { line, functions: None }) } else { None };
        }
        Some(Suspect { line, functions: hunk.file.lines_in_line_info(first.first, last.last) })
    }
}

/// Returns the statements that come, without those that the oldest GPUs get too.
fn for_newer_gpus<'a>(hunk: &Hunk<'a>, fallback: &[CodeLine]) -> Vec<Statement<'a>> {
    match hunk.kind {
        HunkKind::Branch => {
            statements(hunk.after.iter().filter(|line| fallback.iter().all(|old| old.position != line.position)))
        }
        HunkKind::Expansion => without(&hunk.changed_statements().added, &statements(fallback)),
    }
}

/// Returns true if the hunk only removes a declaration that is there for old GPUs.
///
/// Old GPUs are often given what newer ones have built in, such as `atomicAdd` for doubles. If the code needed that, it
/// would no longer compile without it. Code in a specialisation is another matter: the general template takes over
/// unseen. One without code only sets a preference, as CUTLASS's `PreferredRoundingMode` does.
fn is_declaration_for_old_gpus(hunk: &Hunk, fallback: &[CodeLine]) -> bool {
    let is_for_old_gpus = hunk.before.iter().all(|line| fallback.iter().any(|old| old.position == line.position));
    let is_removed = hunk.kind == HunkKind::Branch && hunk.enclosing_function().is_none();
    let specialises_code = !hunk.functions.is_empty() && statements(hunk.before).iter().any(is_specialisation);
    is_removed && is_for_old_gpus && !specialises_code
}

fn is_specialisation(statement: &Statement) -> bool {
    let is_full = statement.tokens.starts_with(&[b"template", b"<", b">"]);
    is_full || statement.tokens.windows(3).any(|words| matches!(words, [b"struct", _, b"<"]))
}

fn count_true_conditions(lines: &[CodeLine]) -> usize {
    conditions_that_are(b"true", &normalised(all_tokens(lines))).len()
}

/// Returns the index after each `if (value)` or `if constexpr (value)`.
fn conditions_that_are(value: Token, tokens: &[Token]) -> Vec<usize> {
    let mut ends = Vec::new();
    for (index, words) in tokens.windows(4).enumerate() {
        if matches!(words, [b"if" | b"constexpr", b"(", inner, b")"] if *inner == value) {
            ends.push(index + words.len());
        }
    }
    ends
}

/// Returns the statement or block that `tokens` starts with, unless an `else` follows it.
fn branch_without_else<'a, 'b>(tokens: &'b [Token<'a>]) -> Option<&'b [Token<'a>]> {
    let mut rest = tokens.iter().copied();
    if *tokens.first()? == b"{" {
        skip_parentheses(&mut rest);
    } else {
        rest.find(|&token| token == b";");
    }
    let length = tokens.len() - rest.len();
    if rest.next() == Some(b"else") { None } else { Some(&tokens[..length]) }
}
