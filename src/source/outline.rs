//! Where the functions of a preprocessed file begin and end. This counts braces, and parses no C++.

use super::normal_form::normalised;
use super::preprocessed::{File, Position, Preprocessed};
use super::statements::{Effect, Traps, effect_of, statements};
use super::tokens::{Token, is_identifier, is_one_of, tokens};

#[derive(Clone, Copy, Debug)]
pub(super) struct Function<'a> {
    /// `None` for an operator, a lambda or a specialisation.
    pub name: Option<Token<'a>>,
    pub is_constexpr: bool,
    pub first: Position,
    pub last: Position,
}

/// Returns the functions that are not inside another function, in order.
pub(super) fn functions(file: &File) -> Vec<Function<'_>> {
    let mut functions = Vec::new();
    let mut stream = file.lines.iter().flat_map(|line| tokens(&line.text).map(|token| (token, line.position)));
    // The tokens since the last declaration ended.
    let mut head: Vec<(Token, Position)> = Vec::new();
    while let Some((token, position)) = stream.next() {
        if !matches!(token, b"{" | b"}" | b";") {
            head.push((token, position));
            continue;
        }
        if token == b"{" {
            let words = normalised(head.iter().map(|&(token, _)| token));
            if is_function_head(&words) {
                functions.push(Function {
                    name: name_in(&words),
                    is_constexpr: words.iter().any(|&word| is_one_of(word, "constexpr consteval")),
                    first: head[0].1,
                    last: end_of_block(&mut stream).unwrap_or(position),
                });
            }
        }
        head.clear();
    }
    functions
}

/// Returns the names of the functions that do nothing but trap, such as ggml's `no_device_code`.
pub(super) fn trapping_functions(text: &Preprocessed) -> Traps<'_> {
    const MOST_LINES: usize = 30;
    let built_in = Traps::new();
    let mut traps = Traps::new();
    for file in text.files.values().filter(|file| mentions_a_trap(file)) {
        for function in functions(file) {
            let lines = file.between(function.first, function.last);
            if lines.len() > MOST_LINES {
                continue;
            }
            let body = statements(lines);
            let is_conditional = body.iter().any(|statement| statement.tokens.contains(&&b"if"[..]));
            let leaves = body.iter().any(|statement| statement.traps(&built_in) && statement.leaves(&built_in));
            if leaves && !is_conditional && effect_of(&body, &built_in) == Effect::Nothing {
                traps.extend(function.name);
            }
        }
    }
    traps
}

/// Spares most files the search for their functions.
fn mentions_a_trap(file: &File) -> bool {
    let finders = ["trap", "brkpt", "abort"].map(memchr::memmem::Finder::new);
    file.lines.iter().any(|line| finders.iter().any(|finder| finder.find(&line.text).is_some()))
}

/// A function's head has parameters, and after them at most qualifiers or a return type. The parentheses in the head of
/// a class lie in template arguments, and those of a variable come before its `=`.
fn is_function_head(head: &[Token]) -> bool {
    let Some(last_parenthesis) = head.iter().rposition(|&token| token == b")") else { return false };
    let mut after = head[last_parenthesis + 1..].iter().take_while(|&&token| token != b"->");
    !after.any(|&token| is_one_of(token, "> >> ="))
}

/// Returns the name of the function that `head` declares, or `None` for an operator or anything else.
fn name_in<'a>(head: &[Token<'a>]) -> Option<Token<'a>> {
    let mut open_angles = 0;
    for pair in head.windows(2) {
        match pair[0] {
            b"<" => open_angles += 1,
            b">" => open_angles -= 1,
            b">>" => open_angles -= 2,
            b"operator" => return None,
            name if open_angles <= 0 && pair[1] == b"(" && is_identifier(name) && name != b"decltype" => {
                return Some(name);
            }
            _ => {}
        }
    }
    None
}

/// Skips to the brace that closes the block that has just been opened.
fn end_of_block<'a>(stream: &mut impl Iterator<Item = (Token<'a>, Position)>) -> Option<Position> {
    let (mut depth, mut last) = (1, None);
    for (token, position) in stream {
        last = Some(position);
        match token {
            b"{" => depth += 1,
            b"}" if depth == 1 => break,
            b"}" => depth -= 1,
            _ => {}
        }
    }
    last
}
