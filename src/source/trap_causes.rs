//! Whether a kernel that traps for one architecture could have worked for another.
//!
//! Projects leave the template instances that they never launch as traps. Compiling each such file a second time, only
//! to find the same traps, would cost a quarter of its time.

use std::collections::{HashMap, HashSet};

use super::hunks::{ChangedStatements, Hunk, HunkKind, hunks};
use super::outline::{Outline, trapping_functions};
use super::preprocessed::{CodeLine, Preprocessed};
use super::statements::{Statement, Traps};
use super::tokens::{Token, is_identifier, is_one_of, tokens};

/// Returns false if the kernels must trap for `before` too. A trap with no condition left at run time can only be new if
/// a trap was added, or a value has changed that the compiler decides on, in code that the kernel reaches.
///
/// `kernels` are names without namespace or template arguments.
pub fn may_be_new_traps(before: &Preprocessed, after: &Preprocessed, kernels: &[String]) -> bool {
    let traps = trapping_functions(after);
    let mut causes = hunks(after, before);
    causes.retain(|hunk| may_cause_a_trap(hunk, &traps));
    if causes.is_empty() {
        return false;
    }
    let Some(reached) = names_reached_from(kernels, after) else { return true };
    let cause = causes.iter().find(|hunk| {
        let mut names = hunk.functions.iter().map(|function| function.name);
        hunk.functions.is_empty() || names.any(|name| name.is_none_or(|name| reached.contains(name)))
    });
    if let Some(hunk) = cause {
        tracing::debug!("a trap may come of {:?}", hunk.first_line());
    }
    cause.is_some()
}

/// Returns true if a difference could be why a kernel traps: it adds a trap, or changes a value that may lead to one.
///
/// The hunk leads back from the text with the trap, so its `before` is the new side.
fn may_cause_a_trap(hunk: &Hunk, traps: &Traps) -> bool {
    let ChangedStatements { removed: new, added: old } = hunk.changed_statements();
    if hunk.kind == HunkKind::Expansion {
        // A trap's message may hold the architecture.
        return !new.iter().chain(&old).all(|statement| statement.traps(traps));
    }
    let is_compile_time = hunk.functions.iter().all(|function| function.is_constexpr);
    let changes_a_value = !new.is_empty() && !old.is_empty() && (is_compile_time || hunk.is_tuning());
    changes_a_value || new.iter().any(|statement| statement.traps(traps)) || declares_other_constants(&new, &old)
}

/// Returns true if the new side of a hunk only declares constants, and they differ from those of the old side.
fn declares_other_constants(new: &[Statement], old: &[Statement]) -> bool {
    let old_constants = old.iter().filter(|statement| declares_a_constant(statement));
    !old.is_empty() && new.iter().all(declares_a_constant) && new.iter().ne(old_constants)
}

fn declares_a_constant(statement: &Statement) -> bool {
    is_one_of(statement.tokens[0], "constexpr static using typedef")
}

/// Returns every name that the kernels mention, or a function that they mention, and so on. `None` if a kernel is not found.
fn names_reached_from<'a>(kernels: &'a [String], text: &'a Preprocessed) -> Option<HashSet<Token<'a>>> {
    let mut bodies: HashMap<Token, Vec<&[CodeLine]>> = HashMap::new();
    for file in text.files.values() {
        for function in Outline::of(file).functions {
            bodies
                .entry(function.name.unwrap_or_default())
                .or_default()
                .push(file.between(function.first, function.last));
        }
    }
    let mut pending: Vec<Token> = kernels.iter().map(String::as_bytes).collect();
    if pending.iter().any(|kernel| !bodies.contains_key(kernel)) {
        return None;
    }
    let mut reached: HashSet<Token> = pending.iter().copied().collect();
    while let Some(name) = pending.pop() {
        for line in bodies.get(name).into_iter().flatten().copied().flatten() {
            pending.extend(tokens(&line.text).filter(|&token| is_identifier(token) && reached.insert(token)));
        }
    }
    Some(reached)
}
