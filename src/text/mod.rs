//! Bytes, counts and lists as they appear in messages.

use std::fmt::Display;
use std::path::Path;

/// Returns bytes as text for a message. Control characters are escaped, so that the message stays on one line.
pub fn shown(bytes: &[u8]) -> String {
    let lossy = String::from_utf8_lossy(bytes);
    if bytes.iter().all(|byte| (b' '..=b'~').contains(byte)) {
        return lossy.into_owned();
    }
    let mut text = String::with_capacity(bytes.len());
    for character in lossy.chars() {
        if character.is_control() {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
    text
}

pub fn shown_path(path: &Path) -> String {
    shown(path.as_os_str().as_encoded_bytes())
}

/// Quotes an argument for a shell. `=` and `,` stay bare: `shlex` would quote them, and with them most of an nvcc command.
pub fn for_shell(word: &[u8]) -> String {
    if !word.is_empty() && word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"=,-+./_:@".contains(byte)) {
        return String::from_utf8_lossy(word).into_owned();
    }
    String::from_utf8_lossy(&shlex::bytes::try_quote(word).unwrap_or_default()).into_owned()
}

pub fn joined<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// Returns `1 file` or `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Cuts a kernel's name to fit a line.
pub fn shortened(name: &str) -> String {
    const WIDTH: usize = 80;
    format!("{name:.WIDTH$}{}", if name.chars().count() > WIDTH { "..." } else { "" })
}

/// Names the first three items and counts the rest: `a, b, c and 7 more`.
pub fn few_of<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let named = joined(items.by_ref().take(3), ", ");
    match items.count() {
        0 => named,
        rest => format!("{named} and {rest} more"),
    }
}

/// Returns the last part of a path that is held as text.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
