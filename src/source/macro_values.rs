//! The macros in the lines that a repair brings back. They must mean there what they mean in every other file.

use std::collections::{BTreeMap, BTreeSet};

use super::directives::{Line, Macro, lines, words};
use super::hunks::Hunk;
use super::pasting::pieces_of;
use super::preprocessed::{CodeLine, Position, Preprocessed, SourceLine};
use super::statements::{Traps, effect_of, is_tuning, statements};
use super::target_macros::ARCH;
use super::tokens::{Token, joined_lines, physical_lines};

/// A source's texts with their `#define` lines.
pub struct MacroTexts<'a> {
    pub repaired: &'a Preprocessed,
    pub own: &'a Preprocessed,
    /// For a GPU older than any that the source knows.
    pub oldest: &'a Preprocessed,
}

/// The project's macros for one architecture, each with all its definitions.
struct Macros<'a>(BTreeMap<Token<'a>, Vec<(Macro<'a>, SourceLine)>>);

/// Returns the definition of a macro that the written lines of `hunks` use, and whose value follows the architecture.
pub(super) fn changed_macro_in(hunks: &[Hunk], texts: &MacroTexts) -> Option<SourceLine> {
    let [repaired, own, oldest] = [texts.repaired, texts.own, texts.oldest].map(Macros::of);
    let written: Vec<_> = hunks.iter().map(written_lines).collect();
    let mut used = BTreeSet::new();
    for line in written.iter().flat_map(|text| lines(text)) {
        if let Line::Code(tokens) = line {
            used.extend(words(&tokens));
        }
    }
    let used = repaired.reached_from(used);
    for (&name, definitions) in repaired.0.iter().filter(|&(&name, _)| name != ARCH && is_made_of(name, &used)) {
        let [before, after, fallback] = [&repaired, &own, &oldest].map(|macros| macros.code_of(name));
        // A macro that only the repair has is a part of the lost code.
        let Some((before, after)) = before.zip(after) else { continue };
        let follows_the_target = definitions.iter().any(|(definition, _)| computes_with_arch(definition));
        if follows_the_target || (before != after && !is_a_loss(&before, &after, fallback.as_ref())) {
            return Some(definitions[0].1.clone());
        }
    }
    None
}

/// Returns true if a macro loses its code, as lines do. Every file that uses it is then repaired alike.
fn is_a_loss(before: &CodeLine, after: &CodeLine, fallback: Option<&CodeLine>) -> bool {
    let (old, new, no_traps) = (statements([before]), statements([after]), Traps::new());
    !is_tuning(&old, &new) && (effect_of(&new, &no_traps) < effect_of(&old, &no_traps) || Some(after) == fallback)
}

/// Returns true if a macro has the architecture in a value, and not only in a message.
fn computes_with_arch(definition: &Macro) -> bool {
    let code = as_code(definition.body.iter().copied());
    statements([&code])
        .iter()
        .any(|statement| statement.tokens.contains(&ARCH) && !statement.only_reports(&Traps::new()))
}

/// Returns true if `name` is one of the words, or could be pasted from them.
fn is_made_of(name: Token, words: &BTreeSet<Token>) -> bool {
    words.contains(name) || (words.contains(&b"##"[..]) && pieces_of(name, |piece| words.contains(piece)).is_some())
}

/// Returns the lines that a hunk has for the repair, as they were written. They go on to the next directive, or to the
/// next line of code, since the arguments of a macro may fill several.
fn written_lines(hunk: &Hunk) -> Vec<u8> {
    let (first, last) = hunk.span();
    let next = hunk.file.lines.iter().map(|line| line.position).find(|&position| position > last);
    let end = next.filter(|next| next.inclusion == first.inclusion).map_or(u32::MAX, |next| next.number);
    let last_own = hunk.before.last().map_or(last, |line| line.position).number;
    let numbered = physical_lines(hunk.file.written.as_deref().unwrap_or_default()).zip(1..end);
    let from_first = numbered.skip_while(|&(_, number)| number < hunk.first_line().number);
    let own = from_first.take_while(|&(line, number)| number <= last_own || !line.trim_ascii_start().starts_with(b"#"));
    joined_lines(&Vec::from_iter(own.map(|(line, _)| line)).join(&b'\n')).into_owned()
}

fn as_code<'a>(tokens: impl Iterator<Item = Token<'a>>) -> CodeLine {
    let text = Vec::from_iter(tokens.chain([&b";"[..]])).join(&b' ');
    CodeLine { position: Position { inclusion: 0, number: 0 }, text }
}

impl<'a> Macros<'a> {
    fn of(text: &'a Preprocessed) -> Self {
        let mut macros: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (path, file) in &text.files {
            for line in &file.definitions {
                if let Some(Line::Define(definition)) = lines(&line.text).next() {
                    let place = SourceLine { file: path.clone(), number: line.position.number };
                    macros.entry(definition.name).or_default().push((definition, place));
                }
            }
        }
        Self(macros)
    }

    /// Returns the bodies of all of a macro's definitions as one line of code, or `None` if it has none.
    fn code_of(&self, name: Token) -> Option<CodeLine> {
        Some(as_code(self.0.get(name)?.iter().flat_map(|(definition, _)| definition.body.iter().copied())))
    }

    /// Returns `words` with those that their macros bring in, and `##` if one of the macros pastes.
    fn reached_from<'b>(&self, mut words: BTreeSet<Token<'b>>) -> BTreeSet<Token<'b>>
    where
        'a: 'b,
    {
        loop {
            let mut brought_in = Vec::new();
            for (_, definitions) in self.0.iter().filter(|(name, _)| is_made_of(name, &words)) {
                for (definition, _) in definitions {
                    brought_in.extend(definition.own_words());
                    brought_in.extend(definition.body.iter().find(|&&token| token == b"##"));
                }
            }
            let known = words.len();
            words.extend(brought_in);
            if words.len() == known {
                return words;
            }
        }
    }
}
