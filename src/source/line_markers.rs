//! Which line of which file the preprocessor's output stands at. `#line` changes what the markers say, and not the answer.

use std::path::PathBuf;

use super::tokens::{integer, physical_lines, tokens};
use crate::os::as_path;

/// GCC prints blank lines in place of a marker that would skip fewer than this.
const SHORTEST_SKIP: i64 = 8;

/// `# 12 "kernel.cuh" 1 3`: the next line is line 12 of that file.
pub(super) struct Marker<'a> {
    number: u32,
    pub quoted_path: &'a [u8],
    flags: &'a [u8],
}

/// A `#line` in a file. A part that a macro gives is `None`.
#[derive(Clone)]
pub(super) struct LineDirective {
    /// The real number of the line after it.
    next_line: u32,
    number: Option<u32>,
    quoted_path: Option<Vec<u8>>,
}

/// The place in one file that is being read.
pub(super) struct Cursor<'a> {
    /// The real number of the next line.
    pub number: u32,
    /// A `#line` has been passed, so the compiler knows the lines by other numbers.
    pub is_renumbered: bool,
    /// What the markers now call the file, and what must be added to their numbers.
    quoted_path: &'a [u8],
    offset: i64,
    directives: Vec<LineDirective>,
}

impl<'a> Marker<'a> {
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let rest = line.strip_prefix(b"# ")?;
        let (open, close) = (memchr::memchr(b'"', rest)?, memchr::memrchr(b'"', rest)?);
        let number = str::from_utf8(&rest[..open]).ok()?.trim().parse().ok()?;
        Some(Self { number, quoted_path: rest.get(open + 1..close)?, flags: &rest[close + 1..] })
    }

    pub fn enters_a_file(&self) -> bool {
        self.flags.starts_with(b" 1")
    }

    pub fn leaves_a_file(&self) -> bool {
        self.flags.starts_with(b" 2")
    }

    /// Flag 3 alone also marks the expansion of a system header's macro in the project's own file.
    pub fn enters_a_system_header(&self) -> bool {
        self.flags.starts_with(b" 1 3")
    }

    /// Returns true for the macros that the compiler and its command line define before the first file.
    pub fn is_built_in(&self) -> bool {
        matches!(self.quoted_path, b"<built-in>" | b"<command-line>" | b"<command line>")
    }
}

impl<'a> Cursor<'a> {
    /// Starts in the file that `marker` enters, which has those `#line` directives.
    pub fn at(marker: &Marker<'a>, directives: Vec<LineDirective>) -> Self {
        Self { number: marker.number, is_renumbered: false, quoted_path: marker.quoted_path, offset: 0, directives }
    }

    /// Follows a marker within the file. It comes of a `#line`, or else only says where the output goes on.
    pub fn follow(&mut self, marker: &Marker<'a>) {
        let resumed = i64::from(marker.number) + self.offset;
        let skipped = resumed - i64::from(self.number);
        let may_only_resume =
            marker.quoted_path == self.quoted_path && (skipped.abs() <= 1 || skipped >= SHORTEST_SKIP);
        let ahead = self.directives.iter().find(|directive| self.could_give(directive, marker));
        match ahead {
            Some(directive) if !may_only_resume || resumed + 1 >= i64::from(directive.next_line) => {
                self.number = directive.next_line;
                self.offset = i64::from(self.number) - i64::from(marker.number);
                self.quoted_path = marker.quoted_path;
                self.is_renumbered = true;
            }
            _ => self.number = resumed.try_into().unwrap_or_default(),
        }
    }

    fn could_give(&self, directive: &LineDirective, marker: &Marker) -> bool {
        directive.next_line > self.number
            && !marker.leaves_a_file()
            && !marker.is_built_in()
            && directive.number.is_none_or(|number| number == marker.number)
            && directive.quoted_path.as_ref().is_none_or(|path| path == marker.quoted_path)
    }
}

/// Returns the `#line` directives of a file, also those in the short form `# 12 "k.cu"`.
pub(super) fn line_directives(text: &[u8]) -> Vec<LineDirective> {
    let mut directives = Vec::new();
    for (line, next_line) in physical_lines(text).zip(2..) {
        let Some(rest) = line.trim_ascii_start().strip_prefix(b"#") else { continue };
        let mut words = tokens(rest);
        let number = match words.next() {
            Some(b"line") => words.next().and_then(integer),
            Some(short_form) if integer(short_form).is_some() => integer(short_form),
            _ => continue,
        };
        let quoted_path = words.next().and_then(|word| word.strip_prefix(b"\"")?.strip_suffix(b"\""));
        directives.push(LineDirective {
            next_line,
            number: number.and_then(|number| number.try_into().ok()),
            quoted_path: quoted_path.map(<[u8]>::to_vec),
        });
    }
    directives
}

/// Reads a path from a string literal, in which a backslash starts three octal digits or escapes one character.
pub(super) fn unescaped_path(mut literal: &[u8]) -> PathBuf {
    let mut path = Vec::new();
    loop {
        let (byte, rest) = match literal {
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', rest @ ..] => {
                ((high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'), rest)
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
            [] => return as_path(&path).into(),
        };
        path.push(byte);
        literal = rest;
    }
}
