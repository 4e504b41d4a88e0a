//! The names that `##` could put together.

use super::tokens::Token;

/// Returns a way to paste `name` from two or more words, if there is one.
pub(super) fn pieces_of<'a>(name: Token<'a>, is_word: impl Fn(Token) -> bool) -> Option<Vec<Token<'a>>> {
    // For each prefix that can be pasted, where its last piece starts.
    let mut last_piece: Vec<Option<usize>> = vec![None; name.len() + 1];
    for start in 0..name.len() {
        if start > 0 && last_piece[start].is_none() {
            continue;
        }
        let last_end = if start == 0 { name.len() - 1 } else { name.len() };
        for end in start + 1..=last_end {
            if last_piece[end].is_none() && is_word(&name[start..end]) {
                last_piece[end] = Some(start);
            }
        }
    }
    let (mut pieces, mut end) = (Vec::new(), name.len());
    while end > 0 {
        let start = last_piece[end]?;
        pieces.insert(0, &name[start..end]);
        end = start;
    }
    Some(pieces)
}
