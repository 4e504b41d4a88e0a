//! The arguments of a call, with marks on those that the shim may edit.

use std::ops::Range;

use crate::os::{Bytes, Word, word};

/// The arguments of one options file, or those of the command line and the two variables together.
#[derive(Debug, Default)]
pub struct Arguments {
    pub(super) words: Vec<Word>,
    pub(super) marks: Vec<(Range<usize>, Mark)>,
}

#[derive(Debug)]
pub(super) enum Mark {
    Target,
    Dlto,
    /// An option that nvcc must not see: one of the shim's own, or one that the shim replaces.
    ShimOption,
    Threads,
    HostCompiler,
    Standard,
    /// An option that says where nvcc stops or what it writes. `-G` counts as one.
    Effect,
    /// An option whose optional value is absent. If an edit puts a file name next to it, nvcc would take that as the value.
    OpenOption,
    Files(Vec<Included>),
    /// Adjacent input files. A link may have thousands, so they are marked in place and not copied.
    Inputs,
}

/// An options file that the call includes.
#[derive(Debug)]
pub(super) struct Included {
    /// Its name as it was written, with any quotes.
    pub item: Vec<u8>,
    /// It was a pipe, so nvcc could not read it a second time.
    pub consumed: bool,
    pub arguments: Arguments,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Edits {
    pub drop_targets: bool,
    pub dlto_to_rdc: bool,
    /// Keeps only the options that affect how a source compiles. It drops inputs, the phase, LTO and files to write.
    pub only_flags: bool,
}

/// An option that does nothing: an empty list of options files.
const NO_OPTION: Word = c"--options-file=";

impl Arguments {
    /// Returns the input files in order, including those in options files.
    pub(super) fn inputs(&self) -> Box<dyn Iterator<Item = Word> + '_> {
        Box::new(self.marks.iter().flat_map(|(span, mark)| {
            let (words, files): (&[Word], &[Included]) = match mark {
                Mark::Inputs => (&self.words[span.clone()], &[]),
                Mark::Files(files) => (&[], files),
                _ => (&[], &[]),
            };
            words.iter().copied().chain(files.iter().flat_map(|file| file.arguments.inputs()))
        }))
    }

    /// Returns the values of an option, including those in options files. It searches anew, as few calls need this.
    pub fn values_of(&self, long: &str, short: &str) -> Vec<Bytes> {
        let spellings = [format!("--{long}"), format!("-{short}")];
        let mut values = Vec::new();
        for (index, word) in self.words.iter().enumerate() {
            let Some(rest) = spellings.iter().find_map(|name| word.to_bytes().strip_prefix(name.as_bytes())) else {
                continue;
            };
            match rest {
                b"" => values.extend(self.words.get(index + 1).map(|next| next.to_bytes())),
                [b'=', value @ ..] => values.push(value),
                // Only a one-letter option takes its value with nothing in between, as in `-Idir`.
                value if short.len() == 1 => values.push(value),
                _ => {}
            }
        }
        for (_, mark) in &self.marks {
            if let Mark::Files(files) = mark {
                values.extend(files.iter().flat_map(|file| file.arguments.values_of(long, short)));
            }
        }
        values
    }

    /// Makes [`Self::render`] leave out `--threads`.
    pub fn take_over_threads(&mut self) {
        self.take_over(|mark| matches!(mark, Mark::Threads));
    }

    /// Makes [`Self::render`] leave out `-ccbin`.
    pub fn take_over_host_compiler(&mut self) {
        self.take_over(|mark| matches!(mark, Mark::HostCompiler));
    }

    /// Makes [`Self::render`] leave out `-std`.
    pub fn take_over_standard(&mut self) {
        self.take_over(|mark| matches!(mark, Mark::Standard));
    }

    /// Marks the options that `is_taken` picks as the shim's own, so that nvcc does not get them. It descends into
    /// options files.
    fn take_over(&mut self, is_taken: fn(&Mark) -> bool) {
        for (_, mark) in &mut self.marks {
            if let Mark::Files(files) = mark {
                for file in files {
                    file.arguments.take_over(is_taken);
                }
            } else if is_taken(mark) {
                *mark = Mark::ShimOption;
            }
        }
    }

    pub fn has_word_starting(&self, start: &[u8]) -> bool {
        self.words.iter().any(|word| word.to_bytes().starts_with(start))
    }

    /// Appends the edited arguments to `output`. An options file is replaced by its contents only if an edit changes it.
    pub fn render(&self, edits: Edits, output: &mut Vec<Word>) {
        // The extra room is for argv[0] and a launcher.
        output.reserve(self.words.len() + 8);
        let mut open_options = Vec::new();
        self.render_marking(edits, output, &mut open_options);
        for after in open_options.into_iter().rev() {
            if output.get(after).is_some_and(|next| !next.to_bytes().starts_with(b"-")) {
                output.insert(after, NO_OPTION);
            }
        }
    }

    /// Appends the words to `output`, with `edits` made. An options file is unfolded only if something in it changes.
    ///
    /// `open_options` gets the position in `output` after each [`Mark::OpenOption`].
    fn render_marking(&self, edits: Edits, output: &mut Vec<Word>, open_options: &mut Vec<usize>) {
        let mut copied = 0;
        for (span, mark) in
            self.marks.iter().filter(|(_, mark)| mark.is_edited(edits) || matches!(mark, Mark::OpenOption))
        {
            output.extend(&self.words[copied..span.start]);
            copied = span.end;
            match mark {
                Mark::Target
                | Mark::ShimOption
                | Mark::Threads
                | Mark::HostCompiler
                | Mark::Standard
                | Mark::Effect
                | Mark::Inputs => {}
                Mark::Dlto => output.push(c"-rdc=true"),
                Mark::OpenOption => {
                    output.push(self.words[span.start]);
                    open_options.push(output.len());
                }
                Mark::Files(files) => {
                    for file in files {
                        if file.is_edited(edits) {
                            file.arguments.render_marking(edits, output, open_options);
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
    /// Returns true if `edits` drop or change the words that have this mark.
    fn is_edited(&self, edits: Edits) -> bool {
        match self {
            Self::Target => edits.drop_targets,
            Self::Dlto => edits.dlto_to_rdc,
            Self::ShimOption => true,
            Self::Effect | Self::Inputs => edits.only_flags,
            Self::OpenOption | Self::Threads | Self::HostCompiler | Self::Standard => false,
            Self::Files(files) => files.iter().any(|file| file.is_edited(edits)),
        }
    }
}

impl Included {
    fn is_edited(&self, edits: Edits) -> bool {
        self.consumed || self.arguments.marks.iter().any(|(_, mark)| mark.is_edited(edits))
    }
}
