//! Where the functions and declarations of a preprocessed file begin and end. This counts braces, and parses no C++.

use super::normal_form::normalised;
use super::preprocessed::{File, Position, Preprocessed};
use super::statements::{Effect, Traps, effect_of, statements};
use super::tokens::{Token, is_identifier, is_one_of, tokens};

#[derive(Default)]
pub(super) struct Outline<'a> {
    /// Those that are not inside another function, in order.
    pub functions: Vec<Function<'a>>,
    pub declarations: Vec<Declaration<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Function<'a> {
    /// `None` for an operator, a lambda or a specialisation.
    pub name: Option<Token<'a>>,
    pub is_constexpr: bool,
    pub first: Position,
    pub last: Position,
}

/// Anything else in a namespace: a variable, an alias, a prototype, or a whole class without its functions.
pub(super) struct Declaration<'a> {
    pub tokens: Vec<Token<'a>>,
    pub first: Position,
    pub last: Position,
}

impl<'a> Outline<'a> {
    pub fn of(file: &'a File) -> Self {
        let mut outline = Self::default();
        let mut stream = file.lines.iter().flat_map(|line| tokens(&line.text).map(|token| (token, line.position)));
        // The tokens of the declaration so far, and where those since its last `{`, `}` or `;` start.
        let (mut pending, mut head_start) = (Vec::<(Token, Position)>::new(), 0);
        // The braces of classes and initialisers that are open. Those of namespaces do not count.
        let mut open_braces = 0;
        while let Some((token, position)) = stream.next() {
            if !matches!(token, b"{" | b"}" | b";") {
                pending.push((token, position));
                continue;
            }
            let head =
                if token == b"{" { normalised(pending[head_start..].iter().map(|&(word, _)| word)) } else { vec![] };
            match token {
                b"{" if is_function_head(&head) => {
                    outline.functions.push(Function {
                        name: name_in(&head),
                        is_constexpr: head.iter().any(|&word| is_one_of(word, "constexpr consteval")),
                        first: pending[head_start].1,
                        last: end_of_block(&mut stream).unwrap_or(position),
                    });
                    pending.truncate(head_start);
                }
                b"{" if open_braces > 0 || !opens_a_namespace(&head) => {
                    open_braces += 1;
                    pending.push((token, position));
                }
                b"}" | b";" if open_braces > 0 => {
                    open_braces -= i32::from(token == b"}");
                    pending.push((token, position));
                }
                _ => outline.declarations.extend(Declaration::of(std::mem::take(&mut pending), position)),
            }
            head_start = pending.len();
        }
        let end = pending.last().map(|&(_, position)| position);
        outline.declarations.extend(end.and_then(|last| Declaration::of(pending, last)));
        outline
    }
}

impl<'a> Declaration<'a> {
    /// Returns `None` for an empty declaration, and for the head of a namespace.
    fn of(tokens: Vec<(Token<'a>, Position)>, last: Position) -> Option<Self> {
        let first = tokens.first()?.1;
        let tokens: Vec<_> = tokens.into_iter().map(|(token, _)| token).collect();
        let is_empty = opens_a_namespace(&tokens) && !tokens.contains(&&b"using"[..]) && !tokens.contains(&&b"="[..]);
        if is_empty { None } else { Some(Self { tokens, first, last }) }
    }

    /// Returns the only name by which code can use it. `None` if there are several, or that is not plain to see.
    pub fn name(&self) -> Option<Token<'a>> {
        let is_on_the_device = self.tokens.iter().any(|&token| is_one_of(token, "device constant managed"));
        let words = normalised(self.tokens.iter().copied());
        let has_several = words.contains(&&b","[..]);
        match words.as_slice() {
            [b"struct" | b"class" | b"union", name, b"{" | b":", .., b"}"] => Some(name),
            // Other files can use such a variable too.
            _ if is_on_the_device => None,
            [b"using", name, b"=", ..] => Some(name),
            [b"typedef", .., name] if is_identifier(name) && !has_several && !words.contains(&&b"{"[..]) => Some(name),
            _ => {
                let left_side = &words[..words.iter().position(|&word| word == b"=")?];
                let is_plain = left_side.iter().all(|&word| is_identifier(word) || word == b"::");
                if is_plain && !has_several { left_side.last().copied() } else { None }
            }
        }
    }
}

/// `extern "C" {` counts as one.
fn opens_a_namespace(head: &[Token]) -> bool {
    head.contains(&&b"namespace"[..]) || matches!(head, [b"extern", [b'"', ..]])
}

/// Returns the names of the functions that do nothing but trap, such as ggml's `no_device_code`.
pub(super) fn trapping_functions(text: &Preprocessed) -> Traps<'_> {
    const MOST_LINES: usize = 30;
    let built_in = Traps::new();
    let mut traps = Traps::new();
    for file in text.files.values().filter(|file| mentions_a_trap(file)) {
        for function in Outline::of(file).functions {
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
