//! A file as it was written: its directives and its lines of code, before any macro is expanded.

use std::path::PathBuf;
use std::rc::Rc;

use super::tokens::{LINE_END, Token, is_identifier, is_number, tokens};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Project,
    Toolkit,
}

/// One of the files that a compile reads.
pub struct WrittenFile {
    pub owner: Owner,
    pub path: PathBuf,
    pub text: Rc<[u8]>,
}

pub(super) enum Line<'a> {
    /// This and the next hold the whole directive after the `#`.
    If(Vec<Token<'a>>),
    Elif(Vec<Token<'a>>),
    Endif,
    /// Also an `#undef`, which has no body.
    Define(Macro<'a>),
    Include(Vec<Token<'a>>),
    Code(Vec<Token<'a>>),
}

pub(super) struct Macro<'a> {
    pub name: Token<'a>,
    pub parameters: Vec<Token<'a>>,
    pub body: Vec<Token<'a>>,
}

/// Returns the lines that decide what is compiled. The lines of `text` must have been joined.
pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let mut stream = tokens(text).peekable();
    std::iter::from_fn(move || {
        loop {
            stream.peek()?;
            let words = stream.by_ref().take_while(|&token| token != LINE_END).collect();
            if let Some(line) = classified(words, text) {
                return Some(line);
            }
        }
    })
}

/// Returns `None` for a blank line, and for a directive such as `#else` or `#error` that holds no macro.
fn classified<'a>(words: Vec<Token<'a>>, text: &[u8]) -> Option<Line<'a>> {
    match words.as_slice() {
        [] => None,
        [b"#", b"if" | b"ifdef" | b"ifndef", ..] => Some(Line::If(words[1..].into())),
        [b"#", b"elif" | b"elifdef" | b"elifndef", ..] => Some(Line::Elif(words[1..].into())),
        [b"#", b"endif", ..] => Some(Line::Endif),
        [b"#", b"define" | b"undef", name, rest @ ..] => Some(Line::Define(Macro::of(name, rest, text))),
        [b"#", b"include" | b"include_next", b"<", ..] | [b"#", b"else" | b"error" | b"warning", ..] => None,
        [b"#", b"include" | b"include_next", rest @ ..] => Some(Line::Include(rest.into())),
        _ => Some(Line::Code(words)),
    }
}

impl<'a> Macro<'a> {
    /// Reads the tokens after a macro's name, which are parts of `text`. It has parameters only if a parenthesis
    /// touches its name.
    fn of(name: Token<'a>, rest: &[Token<'a>], text: &[u8]) -> Self {
        let after_name = name.as_ptr().addr() - text.as_ptr().addr() + name.len();
        let end_of_parameters = match text.get(after_name) {
            Some(b'(') => rest.iter().position(|&token| token == b")").map_or(0, |close| close + 1),
            _ => 0,
        };
        let (parameters, body) = rest.split_at(end_of_parameters);
        Self { name, parameters: words(parameters).collect(), body: body.into() }
    }

    /// Returns the names and numbers that an expansion brings with it.
    pub fn own_words(&self) -> impl Iterator<Item = Token<'a>> {
        words(&self.body).filter(|word| !self.parameters.contains(word))
    }
}

/// Returns the names and numbers among `tokens`. Only those can be macros, or be pasted into one's name.
pub(super) fn words<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = Token<'a>> {
    tokens.iter().copied().filter(|token| is_identifier(token) || is_number(token))
}
