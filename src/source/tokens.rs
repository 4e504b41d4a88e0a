//! The tokens of C++ text, as far as a comparison needs them.

use std::borrow::Cow;

pub type Token<'a> = &'a [u8];

pub const LINE_END: Token = b"\n";

const TWO_CHARACTER_OPERATORS: [&[u8; 2]; 11] =
    [b"&&", b"||", b"==", b"!=", b"<=", b">=", b"##", b"::", b"->", b"<<", b">>"];

/// Returns a file's text as the preprocessor reads it: each line ends in LF, and a line that ends in a backslash is
/// joined to the next, even inside a name or a comment.
pub fn joined_lines(text: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr2(b'\\', b'\r', text).is_none() {
        return text.into();
    }
    let mut joined = Vec::with_capacity(text.len());
    for line in physical_lines(text) {
        match line.trim_ascii_end().strip_suffix(b"\\") {
            Some(continued) => joined.extend(continued),
            None => {
                joined.extend(line);
                joined.push(b'\n');
            }
        }
    }
    joined.into()
}

/// Splits a file into the lines that the preprocessor counts. Each ends in LF, CR or both.
pub fn physical_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = text;
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let (line, after) = rest.split_at(memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()));
        rest = after.strip_prefix(b"\r\n").or(after.get(1..)).unwrap_or_default();
        Some(line)
    })
}

/// Splits text into tokens. Comments and escaped line ends are skipped, and any other line end is [`LINE_END`].
pub fn tokens(text: &[u8]) -> impl Iterator<Item = Token<'_>> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = skip_blanks(rest);
        if rest.is_empty() {
            return None;
        }
        let (token, after) = rest.split_at(token_length(rest));
        rest = after;
        Some(token)
    })
}

pub fn is_identifier(token: Token) -> bool {
    token.first().is_some_and(|&first| first.is_ascii_alphabetic() || first == b'_')
}

pub fn is_number(token: Token) -> bool {
    token.first().is_some_and(u8::is_ascii_digit)
}

/// Returns true if the token is one of the words, which spaces separate.
pub fn is_one_of(token: Token, words: &str) -> bool {
    words.split(' ').any(|word| word.as_bytes() == token)
}

/// Returns the value of a decimal integer such as `800` or `800UL`. An octal one has none.
pub fn integer(token: Token) -> Option<u64> {
    if matches!(token, [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    str::from_utf8(token).ok()?.trim_end_matches(['u', 'U', 'l', 'L']).parse().ok()
}

/// Returns the value of `left operator right`, or `None` if the operator is no comparison.
pub fn compare(left: u64, operator: Token, right: u64) -> Option<bool> {
    match operator {
        b"==" => Some(left == right),
        b"!=" => Some(left != right),
        b"<" => Some(left < right),
        b"<=" => Some(left <= right),
        b">" => Some(left > right),
        b">=" => Some(left >= right),
        _ => None,
    }
}

/// Returns true if a comparison between these neighbours is evaluated by itself. In `1 + a < b` it is not.
pub fn stands_alone(before: Option<Token>, after: Option<Token>) -> bool {
    before.is_none_or(|token| is_one_of(token, "( && || , = return"))
        && after.is_none_or(|token| token == LINE_END || is_one_of(token, ") && || , ; ?"))
}

/// Skips spaces, comments and continued lines, but not the end of a line.
fn skip_blanks(mut text: &[u8]) -> &[u8] {
    loop {
        text = match text {
            [b' ' | b'\t' | b'\r' | b'\x0c', rest @ ..] => rest,
            [b'\\', b'\n', rest @ ..] | [b'\\', b'\r', b'\n', rest @ ..] => rest,
            [b'/', b'/', rest @ ..] => &rest[memchr::memchr(b'\n', rest).unwrap_or(rest.len())..],
            [b'/', b'*', rest @ ..] => &rest[memchr::memmem::find(rest, b"*/").map_or(rest.len(), |end| end + 2)..],
            _ => return text,
        };
    }
}

/// Returns the length of the C++ token at the start of `text`.
fn token_length(text: &[u8]) -> usize {
    match text {
        [b'R', b'"', ..] | [b'L' | b'u' | b'U', b'R', b'"', ..] | [b'u', b'8', b'R', b'"', ..] => {
            raw_string_length(text).unwrap_or(1)
        }
        [b'"' | b'\'', ..] => quoted_length(text),
        [b'0'..=b'9', ..] => run_length(text, |byte| byte.is_ascii_alphanumeric() || b"_.'".contains(&byte)),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => run_length(text, |byte| byte.is_ascii_alphanumeric() || byte == b'_'),
        [first, second, ..] if TWO_CHARACTER_OPERATORS.contains(&&[*first, *second]) => 2,
        _ => 1,
    }
}

fn run_length(text: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    text.iter().position(|&byte| !belongs(byte)).unwrap_or(text.len())
}

/// Returns the length of a string or character literal. One that is not closed, such as the apostrophe in `#error
/// don't`, ends with its line.
fn quoted_length(text: &[u8]) -> usize {
    let mut index = 1;
    while let Some(&byte) = text.get(index) {
        match byte {
            b'\n' => return index,
            b'\\' => index += 2,
            _ if byte == text[0] => return index + 1,
            _ => index += 1,
        }
    }
    text.len()
}

/// Returns the length of a raw string literal, `R"tag(...)tag"`.
fn raw_string_length(text: &[u8]) -> Option<usize> {
    let open = memchr::memchr(b'(', text)?;
    let tag = text.get(memchr::memchr(b'"', text)? + 1..open)?;
    let closing = [b")", tag, b"\""].concat();
    Some(open + memchr::memmem::find(&text[open..], &closing)? + closing.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::joined;

    #[test]
    fn comments_and_literals_hide_what_is_in_them() {
        for (text, expected) in [
            ("a>=800&&b", "a|>=|800|&&|b"),
            ("a /* { */ b // }", "a|b"),
            ("#define A \\\r\n 1\nb", "#|define|A|1|\n|b"),
            (r#"f("}\"", '{')"#, r#"f|(|"}\""|,|'{'|)"#),
            ("R\"x()\" })x\" 1'000u", "R\"x()\" })x\"|1'000u"),
            ("u8R\"(\n/*)\" a", "u8R\"(\n/*)\"|a"),
            ("don't\n{", "don|'t|\n|{"),
        ] {
            assert_eq!(joined(tokens(text.as_bytes()).map(String::from_utf8_lossy), "|"), expected);
        }
    }
}
