//! The words of a call, with the places where the shim may edit them.

use std::ops::Range;

use crate::os::{Bytes, Word, word};

/// The variables and argv as one list, or one options file.
#[derive(Debug, Default)]
pub struct Line {
    pub(super) words: Vec<Word>,
    pub(super) marks: Vec<(Range<usize>, Mark)>,
}

#[derive(Debug)]
pub(super) enum Mark {
    Target,
    Dlto,
    /// The shim's own, or one that it has taken over.
    ShimOption,
    Threads,
    HostCompiler,
    /// Says where nvcc stops, or what it writes, debug information included.
    Effect,
    /// An option whose optional value is absent: it would take a bare word that moved up behind it.
    OpenOption,
    Files(Vec<Included>),
    /// A run of input files. A link has thousands, which are not worth copying.
    Inputs,
}

#[derive(Debug)]
pub(super) struct Included {
    /// The name as the option's list had it, quotes included.
    pub item: Vec<u8>,
    /// A pipe, which nvcc could not read a second time.
    pub consumed: bool,
    pub line: Line,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Edits {
    pub drop_targets: bool,
    pub dlto_to_rdc: bool,
    /// Leaves only how a source is compiled: no inputs, phase, LTO or files to write.
    pub only_flags: bool,
}

/// An empty list of options files: a word that starts with `-` and means nothing.
const NO_OPTION: Word = c"--options-file=";

impl Line {
    /// The input files in order, those in options files too.
    pub(super) fn inputs(&self) -> Box<dyn Iterator<Item = Word> + '_> {
        Box::new(self.marks.iter().flat_map(|(span, mark)| {
            let (words, files): (&[Word], &[Included]) = match mark {
                Mark::Inputs => (&self.words[span.clone()], &[]),
                Mark::Files(files) => (&[], files),
                _ => (&[], &[]),
            };
            words.iter().copied().chain(files.iter().flat_map(|file| file.line.inputs()))
        }))
    }

    /// The values of an option, in options files too. `-I` and `-D` are too many to be collected for every call.
    pub fn values_of(&self, long: &str, short: &str) -> Vec<Bytes> {
        let spellings = [format!("--{long}"), format!("-{short}")];
        let mut values = Vec::new();
        for (index, word) in self.words.iter().enumerate() {
            values.extend(match spellings.iter().find_map(|name| word.to_bytes().strip_prefix(name.as_bytes())) {
                Some(b"") => self.words.get(index + 1).map(|next| next.to_bytes()),
                Some([b'=', value @ ..]) => Some(value),
                glued => glued.filter(|_| short.len() == 1),
            });
        }
        for (_, mark) in &self.marks {
            if let Mark::Files(files) = mark {
                values.extend(files.iter().flat_map(|file| file.line.values_of(long, short)));
            }
        }
        values
    }

    /// Leaves `--threads` out of whatever is rendered from here on.
    pub fn take_over_threads(&mut self) {
        self.take_over(|mark| matches!(mark, Mark::Threads));
    }

    /// The same for `-ccbin`.
    pub fn take_over_host_compiler(&mut self) {
        self.take_over(|mark| matches!(mark, Mark::HostCompiler));
    }

    fn take_over(&mut self, is_taken: fn(&Mark) -> bool) {
        for (_, mark) in &mut self.marks {
            if let Mark::Files(files) = mark {
                files.iter_mut().for_each(|file| file.line.take_over(is_taken));
            } else if is_taken(mark) {
                *mark = Mark::ShimOption;
            }
        }
    }

    pub fn has_word_starting(&self, start: &[u8]) -> bool {
        self.words.iter().any(|word| word.to_bytes().starts_with(start))
    }

    /// Appends the words to `output`, unfolding only the options files that an edit reaches.
    pub fn render(&self, edits: Edits, output: &mut Vec<Word>) {
        // With room for argv[0] and a launcher.
        output.reserve(self.words.len() + 8);
        let mut open_options = Vec::new();
        self.render_marking(edits, output, &mut open_options);
        for after in open_options.into_iter().rev() {
            if output.get(after).is_some_and(|next| !next.to_bytes().starts_with(b"-")) {
                output.insert(after, NO_OPTION);
            }
        }
    }

    fn render_marking(&self, edits: Edits, output: &mut Vec<Word>, open_options: &mut Vec<usize>) {
        let mut copied = 0;
        for (span, mark) in
            self.marks.iter().filter(|(_, mark)| mark.is_edited(edits) || matches!(mark, Mark::OpenOption))
        {
            output.extend(&self.words[copied..span.start]);
            copied = span.end;
            match mark {
                Mark::Target | Mark::ShimOption | Mark::Threads | Mark::HostCompiler | Mark::Effect | Mark::Inputs => {}
                Mark::Dlto => output.push(c"-rdc=true"),
                Mark::OpenOption => {
                    output.push(self.words[span.start]);
                    open_options.push(output.len());
                }
                Mark::Files(files) => {
                    for file in files {
                        if file.is_edited(edits) {
                            file.line.render_marking(edits, output, open_options);
                        } else {
                            output.extend([c"--options-file", word(file.item.clone())]);
                        }
                    }
                }
            }
        }
        output.extend(&self.words[copied..]);
    }
}

impl Mark {
    fn is_edited(&self, edits: Edits) -> bool {
        match self {
            Self::Target => edits.drop_targets,
            Self::Dlto => edits.dlto_to_rdc,
            Self::ShimOption => true,
            Self::Effect | Self::Inputs => edits.only_flags,
            Self::OpenOption | Self::Threads | Self::HostCompiler => false,
            Self::Files(files) => files.iter().any(|file| file.is_edited(edits)),
        }
    }
}

impl Included {
    fn is_edited(&self, edits: Edits) -> bool {
        self.consumed || self.line.marks.iter().any(|(_, mark)| mark.is_edited(edits))
    }
}
