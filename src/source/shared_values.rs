//! Values that a header gives every file which includes it, and that must therefore be the same in all of them.

use std::collections::BTreeSet;
use std::path::Path;

use super::hunks::{Hunk, hunks};
use super::preprocessed::{CodeLine, Definition, File, Preprocessed, SourceLine};
use super::statements::statements;

/// Returns a line in which a header of the project gives a macro, constant or type another value in the two texts.
///
/// The texts must have their `#define` lines. `source` is the file that is compiled, which shares nothing.
/// `lost` are the lines that a repair is to bring back.
pub fn shared_value(
    one: &Preprocessed,
    other: &Preprocessed,
    source: &Path,
    lost: &[SourceLine],
) -> Option<SourceLine> {
    for (path, file, other_file) in one.compared_files(other) {
        if is_shared(path, file, source)
            && let Some(number) = macro_with_another_value(file, other_file)
        {
            return Some(SourceLine { file: path.into(), number });
        }
    }
    let hunks = hunks(one, other);
    let changed = hunks.iter().filter(|hunk| is_shared(hunk.path, hunk.file, source) && changes_a_value(hunk));
    changed.map(Hunk::first_line).find(|line| !lost.contains(line))
}

/// Returns true if other files of the project may include the file too.
fn is_shared(path: &Path, file: &File, source: &Path) -> bool {
    path != source && !file.is_installed(path)
}

/// Returns the line of a macro that both texts define, with different values. A macro that only one of them defines is
/// a switch for code, and not a value.
fn macro_with_another_value(one: &File, other: &File) -> Option<u32> {
    for (name, definitions) in &one.macros {
        if other.macros.get(name).is_some_and(|others| values(others) != values(definitions)) {
            return Some(definitions[0].number);
        }
    }
    None
}

fn values(definitions: &[Definition]) -> BTreeSet<&[u8]> {
    definitions.iter().map(|definition| definition.value.as_slice()).collect()
}

/// Returns true if a hunk changes something that two files must agree on: a constant, a type or a class's layout.
fn changes_a_value(hunk: &Hunk) -> bool {
    if hunk.before.is_empty() || hunk.after.is_empty() {
        return hunk.functions.is_empty() && is_in_a_class(hunk);
    }
    hunk.is_tuning() || hunk.functions.iter().all(|function| function.is_constexpr)
}

/// Returns true if the hunk adds or removes data members, which changes the layout of their class.
fn is_in_a_class(hunk: &Hunk) -> bool {
    let start = hunk.span().0;
    let earlier = hunk.file.lines.iter().take_while(|line| line.position < start);
    let mut open_blocks = Vec::new();
    for statement in statements(earlier) {
        match statement.tokens.last().copied() {
            Some(b"{") => open_blocks.push(statement.tokens.iter().any(|&word| word == b"struct" || word == b"class")),
            Some(b"}") => drop(open_blocks.pop()),
            _ => {}
        }
    }
    open_blocks.last() == Some(&true) && hunk.before.iter().chain(hunk.after).all(declares_data)
}

fn declares_data(line: &CodeLine) -> bool {
    line.text.ends_with(b";") && !line.text.contains(&b'(')
}
