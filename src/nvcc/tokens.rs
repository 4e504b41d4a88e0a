//! nvcc's three ways of splitting text. None is a shell's, and they differ from each other.

use crate::arch::Version;

/// What square brackets do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Brackets {
    /// What is inside `[...]` is not split, and the brackets are removed.
    Group,
    Literal,
}

/// The rules that changed between toolkits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// Brackets group up to CUDA 12.0.
    pub brackets: Brackets,
    /// From 12.4, in a variable, `\"` cannot close a quote.
    backslash_guards_quote: bool,
}

impl Dialect {
    pub const ALL: [Self; 3] = [Self::of(Version(13, 0)), Self::of(Version(12, 1)), Self::of(Version(12, 0))];

    /// Returns how the nvcc of a CUDA version treats brackets and `\"`.
    pub const fn of(Version(major, minor): Version) -> Self {
        Self {
            brackets: if major < 12 || (major == 12 && minor == 0) { Brackets::Group } else { Brackets::Literal },
            backslash_guards_quote: major > 12 || (major == 12 && minor >= 4),
        }
    }

    /// Returns true if `text` holds anything that toolkits could read differently.
    pub fn could_matter(text: &[u8]) -> bool {
        text.iter().any(|byte| matches!(byte, b'[' | b'\\'))
    }
}

/// A quote, bracket or backslash that nothing closes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("stray '{0}' character")]
pub struct Stray(char);

impl Stray {
    /// Returns an error if an option's value has a quote that is not closed. nvcc does not take `\"` for a closing quote there.
    pub fn in_list(value: &[u8]) -> Option<Self> {
        if value.contains(&b'"') { split_variable(value, Dialect::ALL[0]).err() } else { None }
    }
}

pub type Tokens = Result<Vec<Vec<u8>>, Stray>;

/// Splits `NVCC_PREPEND_FLAGS` or `NVCC_APPEND_FLAGS`. Quotes group, but stay in the token.
pub fn split_variable(text: &[u8], dialect: Dialect) -> Tokens {
    let mut splitter = Splitter::new(b" \t", dialect.brackets);
    let mut previous = 0;
    for &byte in text {
        let guarded = byte == b'"' && splitter.quoted && previous == b'\\' && dialect.backslash_guards_quote;
        if guarded {
            splitter.token.push(byte)
        } else {
            splitter.feed(byte)
        }
        previous = byte;
    }
    splitter.finish()
}

/// Splits an options file. A backslash escapes, quotes vanish, and NUL ends the text.
pub fn split_file(text: &[u8], dialect: Dialect) -> Tokens {
    let mut splitter = Splitter::new(b" \t\r\n", dialect.brackets);
    let mut bytes = text.iter().copied().take_while(|&byte| byte != 0);
    while let Some(byte) = bytes.next() {
        if byte == b'\\' { splitter.token.push(bytes.next().ok_or(Stray('\\'))?) } else { splitter.feed(byte) }
    }
    Ok(splitter.finish()?.iter().map(|token| without_quotes(token)).collect())
}

/// Splits an option's value at commas. The items keep their quotes.
pub fn split_list(text: &[u8], brackets: Brackets) -> Tokens {
    let mut splitter = Splitter::new(b",", brackets);
    for &byte in text {
        splitter.feed(byte);
    }
    splitter.finish()
}

/// Deletes every `"` that does not follow a backslash.
pub fn without_quotes(token: &[u8]) -> Vec<u8> {
    let kept =
        token.iter().enumerate().filter(|&(index, &byte)| byte != b'"' || (index > 0 && token[index - 1] == b'\\'));
    kept.map(|(_, &byte)| byte).collect()
}

/// Removes spaces and tabs, and no other white space, from both ends of a token.
fn trimmed(token: &[u8]) -> &[u8] {
    const BLANKS: &[u8] = b" \t";
    let start = token.iter().position(|byte| !BLANKS.contains(byte)).unwrap_or(token.len());
    let end = token.iter().rposition(|byte| !BLANKS.contains(byte)).map_or(start, |last| last + 1);
    &token[start..end]
}

struct Splitter {
    separators: &'static [u8],
    brackets: Brackets,
    quoted: bool,
    open_brackets: usize,
    token: Vec<u8>,
    tokens: Vec<Vec<u8>>,
}

impl Splitter {
    fn new(separators: &'static [u8], brackets: Brackets) -> Self {
        Self { separators, brackets, quoted: false, open_brackets: 0, token: Vec::new(), tokens: Vec::new() }
    }

    /// Takes the next byte of the text. A separator ends the token, unless it is in quotes or brackets.
    fn feed(&mut self, byte: u8) {
        match byte {
            b'"' => {
                self.quoted = !self.quoted;
                self.token.push(byte);
            }
            _ if self.quoted => self.token.push(byte),
            b'[' if self.brackets == Brackets::Group => self.open_brackets += 1,
            b']' if self.open_brackets > 0 => self.open_brackets -= 1,
            _ if self.open_brackets == 0 && self.separators.contains(&byte) => self.end_token(),
            _ => self.token.push(byte),
        }
    }

    fn end_token(&mut self) {
        let token = trimmed(&self.token);
        if !token.is_empty() {
            self.tokens.push(token.to_vec());
        }
        self.token.clear();
    }

    /// Returns the tokens, or the quote or bracket that was left open.
    fn finish(mut self) -> Tokens {
        self.end_token();
        if self.quoted {
            Err(Stray('"'))
        } else if self.open_brackets > 0 {
            Err(Stray('['))
        } else {
            Ok(self.tokens)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEW: Dialect = Dialect::ALL[0];
    const OLD: Dialect = Dialect::ALL[2];

    fn texts(tokens: Tokens) -> Vec<String> {
        tokens.unwrap().into_iter().map(|token| String::from_utf8(token).unwrap()).collect()
    }

    #[test]
    fn a_variable_keeps_quotes_backslashes_and_newlines() {
        assert_eq!(texts(split_variable(b" -DX=\"a b\"\t'c d' e\\f\n", NEW)), ["-DX=\"a b\"", "'c", "d'", "e\\f\n"]);
        assert_eq!(texts(split_variable(br#""a\" b""#, NEW)), [r#""a\" b""#]);
        assert_eq!(split_variable(br#""a\" b""#, OLD), Err(Stray('"')));
        assert_eq!(texts(split_variable(b"a[b[c]d e]f [ ] g[ ]", OLD)), ["abcd ef", "g"]);
    }

    #[test]
    fn a_file_loses_quotes_and_backslashes() {
        assert_eq!(
            texts(split_file(b"-DX=\"a b\"\r\n\"\" a\\ b \\\" \\\\\"x\" # \0 gone", NEW)),
            ["-DX=a b", "", "a b", "", "\\\"x", "#"]
        );
        assert_eq!(texts(split_file(b"a \\  b", NEW)), ["a", "b"]);
        assert_eq!(split_file(b"a\\", NEW), Err(Stray('\\')));
    }
}
