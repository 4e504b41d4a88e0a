//! What a few lines of code do, as far as their words tell.

use std::collections::HashSet;

use super::normal_form::normalised;
use super::preprocessed::CodeLine;
use super::tokens::{Token, is_identifier, is_number, is_one_of, tokens};

const TRAPS: &str = "__trap __brkpt __assert_fail __assertfail abort __builtin_trap __builtin_unreachable";
const MESSAGES: &str = "printf vprintf static_assert";
const BARRIERS: &str = "__syncthreads __syncwarp __threadfence __threadfence_block __threadfence_system __nanosleep \
    cudaGridDependencySynchronize cudaTriggerProgrammaticLaunchCompletion";
const TRAP_INSTRUCTIONS: [&str; 2] = ["trap", "brkpt"];
const BARRIER_INSTRUCTIONS: [&str; 6] = ["bar.", "barrier.", "fence.", "membar.", "griddepcontrol.", "prefetch"];

/// Ordered from the least that code can do to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effect {
    /// It gives up, prints a message, or only silences a warning.
    Nothing,
    /// It waits or prefetches, and computes nothing.
    Synchronises,
    Works,
}

/// The tokens up to a `;`, `{` or `}`, with that token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Statement<'a> {
    pub tokens: Vec<Token<'a>>,
    follows_a_block: bool,
}

/// The names of the project's own functions that do nothing but trap.
pub(super) type Traps<'a> = HashSet<Token<'a>>;

/// Splits lines into statements, at each `;`, `{` and `}` outside parentheses.
pub(super) fn statements<'a>(lines: impl IntoIterator<Item = &'a CodeLine>) -> Vec<Statement<'a>> {
    let mut statements: Vec<Statement> = Vec::new();
    let mut current = Statement { tokens: Vec::new(), follows_a_block: false };
    let mut open_parentheses = 0_u32;
    for token in normalised(lines.into_iter().flat_map(|line| tokens(&line.text))) {
        current.tokens.push(token);
        match token {
            b"(" => open_parentheses += 1,
            b")" => open_parentheses = open_parentheses.saturating_sub(1),
            b";" | b"{" | b"}" if open_parentheses == 0 => {
                statements.push(current);
                current = Statement { tokens: Vec::new(), follows_a_block: token == b"}" };
            }
            _ => {}
        }
    }
    if !current.tokens.is_empty() {
        statements.push(current);
    }
    statements
}

/// Returns the most that any of the statements does.
pub(super) fn effect_of(statements: &[Statement], traps: &Traps) -> Effect {
    statements.iter().map(|statement| statement.effect(traps)).max().unwrap_or(Effect::Nothing)
}

/// Returns true if two runs of statements differ in nothing but numbers, such as a tile size.
pub(super) fn is_tuning(before: &[Statement], after: &[Statement]) -> bool {
    before.len() == after.len() && before.iter().zip(after).all(|(old, new)| old.is_tuned_to(new))
}

impl<'a> Statement<'a> {
    /// Returns whether the statement does work, only synchronises, or does nothing. A trap or a message counts as
    /// nothing.
    fn effect(&self, traps: &Traps) -> Effect {
        match self.tokens.as_slice() {
            // The head of a function, a loop or a branch. Its body has its own statements.
            [.., b"{"] => Effect::Nothing,
            [b";" | b"}" | b"else"] | [b"return", b";"] | [b"using", b"namespace", ..] => Effect::Nothing,
            [b"while", ..] if self.follows_a_block => Effect::Nothing,
            _ if self.traps(traps) || self.calls().any(is_message) || self.discards_a_value() => Effect::Nothing,
            _ if self.only_synchronises() => Effect::Synchronises,
            _ => Effect::Works,
        }
    }

    pub fn traps(&self, traps: &Traps) -> bool {
        self.calls().any(|name| is_one_of(name, TRAPS) || traps.contains(name)) || self.is_asm(&TRAP_INSTRUCTIONS)
    }

    /// Returns true for a whole statement that cannot change a result: it is empty, or only asserts, traps or prints.
    pub fn only_reports(&self, traps: &Traps) -> bool {
        let assigns = self.tokens.iter().any(|&token| is_one_of(token, "= return"));
        let reports =
            self.traps(traps) || self.calls().any(|name| is_one_of(name, MESSAGES)) || self.discards_a_value();
        self.tokens.last() == Some(&&b";"[..]) && (self.tokens.len() == 1 || (reports && !assigns))
    }

    /// Returns true if the code after it never runs: it is `return;` or a trap, with no condition.
    pub fn leaves(&self, traps: &Traps) -> bool {
        let has_condition = self.tokens.iter().any(|&token| is_one_of(token, "if ? && ||"));
        !has_condition && (self.tokens == [&b"return"[..], b";"] || self.traps(traps))
    }

    /// Returns true if `other` is the same but for numbers or named constants. A number that becomes 0 is no tuning: that
    /// is how a result or a feature is switched off.
    fn is_tuned_to(&self, other: &Self) -> bool {
        self.tokens.len() == other.tokens.len()
            && self.tokens.iter().zip(&other.tokens).all(|(&before, &after)| {
                before == after || (is_constant(before) && is_constant(after) && !is_zero(after))
            })
    }

    fn calls(&self) -> impl Iterator<Item = Token<'a>> {
        self.tokens.windows(2).filter(|pair| is_identifier(pair[0]) && pair[1] == b"(").map(|pair| pair[0])
    }

    /// Returns true for `(void) x;`, which is also what `assert` becomes under `NDEBUG`.
    fn discards_a_value(&self) -> bool {
        let first_word = self.tokens.iter().find(|&&token| !is_one_of(token, "( static_cast <"));
        first_word.is_some_and(|&word| word == b"void")
            && self.tokens[0] != b"void"
            && self.calls().all(|name| name == b"sizeof")
    }

    fn only_synchronises(&self) -> bool {
        self.is_asm(&BARRIER_INSTRUCTIONS) || self.calls().last().is_some_and(|name| is_one_of(name, BARRIERS))
    }

    /// Returns true if the statement is inline PTX that starts with one of `instructions`.
    fn is_asm(&self, instructions: &[&str]) -> bool {
        let Some(code) = self.tokens.iter().find_map(|token| token.strip_prefix(b"\"")) else { return false };
        self.tokens.iter().any(|&token| is_one_of(token, "asm __asm__ __asm"))
            && instructions.iter().any(|instruction| code.trim_ascii_start().starts_with(instruction.as_bytes()))
    }
}

/// Projects name the function that silences a warning of an unused variable after it.
fn is_message(function: Token) -> bool {
    is_one_of(function, MESSAGES) || function.to_ascii_lowercase().ends_with(b"unused")
}

fn is_constant(token: Token) -> bool {
    let is_capitals = token.len() > 1 && is_identifier(token) && !token.iter().any(u8::is_ascii_lowercase);
    is_number(token) || is_capitals
}

fn is_zero(token: Token) -> bool {
    is_number(token) && !token.iter().any(|digit| (b'1'..=b'9').contains(digit))
}
