//! Tokens as the comparison of two texts sees them: without hints, and with constant conditions evaluated.

use super::tokens::{Token, compare, integer, is_identifier, is_number, is_one_of, stands_alone};

/// Words that change how code is compiled, and not what it computes.
const HINTS: &str = "__restrict__ __restrict __inline__ inline __extension__";
const ATTRIBUTES: &str = "__attribute__ __declspec alignas";

/// Drops hints and attributes, and evaluates what `__CUDA_ARCH__` has made constant: `900 >= 800` becomes `true`.
pub(super) fn normalised<'a>(tokens: impl Iterator<Item = Token<'a>>) -> Vec<Token<'a>> {
    let mut tokens = tokens.peekable();
    let mut kept = Vec::new();
    while let Some(token) = tokens.next() {
        if is_one_of(token, ATTRIBUTES) {
            skip_parentheses(&mut tokens);
        } else if !is_one_of(token, HINTS) {
            kept.push(token);
            while fold_end(&mut kept, tokens.peek().copied()) {}
        }
    }
    kept
}

/// Returns the attributes that [`normalised`] drops. Some decide a layout, or how a kernel may be launched.
pub(super) fn attributes<'a>(mut tokens: impl Iterator<Item = Token<'a>>) -> Vec<Token<'a>> {
    let mut kept = Vec::new();
    while tokens.any(|token| is_one_of(token, ATTRIBUTES)) {
        skip_parentheses(&mut tokens.by_ref().inspect(|&token| kept.push(token)));
    }
    kept
}

/// Skips to the end of the parentheses or braces that the next token opens.
pub(super) fn skip_parentheses<'a>(tokens: &mut impl Iterator<Item = Token<'a>>) {
    let mut depth = 0;
    for token in tokens {
        match token {
            b"(" | b"{" => depth += 1,
            b")" | b"}" => depth -= 1,
            _ => {}
        }
        if depth <= 0 {
            return;
        }
    }
}

/// Replaces a constant expression at the end of `tokens` with its value. Returns false if there is none.
fn fold_end<'a>(tokens: &mut Vec<Token<'a>>, next: Option<Token>) -> bool {
    let before = tokens.len().checked_sub(4).map(|index| tokens[index]);
    let (length, value) = match tokens.as_slice() {
        [.., b"!", operand @ (b"true" | b"false")] => (2, boolean(*operand == b"false")),
        [.., b"(", inner, b")"] if is_number(inner) || is_one_of(inner, "true false") => {
            let is_call_or_condition = before.is_some_and(|token| is_identifier(token) || is_one_of(token, ") >"));
            if is_call_or_condition {
                return false;
            }
            (3, *inner)
        }
        [.., left, operator, right] if stands_alone(before, next) => {
            let binds_to_a_neighbour = *operator == b"||" && [before, next].contains(&Some(b"&&"));
            match evaluate(left, operator, right) {
                Some(value) if !binds_to_a_neighbour => (3, boolean(value)),
                _ => return false,
            }
        }
        _ => return false,
    };
    tokens.truncate(tokens.len() - length);
    tokens.push(value);
    true
}

/// Returns the value of a comparison or a logical operator, if both its sides are constants.
fn evaluate(left: Token, operator: Token, right: Token) -> Option<bool> {
    match (left, operator, right) {
        (b"true" | b"false", b"&&", b"true" | b"false") => Some(left == b"true" && right == b"true"),
        (b"true" | b"false", b"||", b"true" | b"false") => Some(left == b"true" || right == b"true"),
        _ => compare(integer(left)?, operator, integer(right)?),
    }
}

fn boolean(value: bool) -> Token<'static> {
    if value { b"true" } else { b"false" }
}
