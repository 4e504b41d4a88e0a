//! Finding an error's cause in the table, and putting its remedy into words.

use super::Messages;
use super::messages::{missing_header, missing_link_name, normalised};
use super::table::{Advice, Cause, KnownCause, TABLE};
use crate::arch::{Images, Library, LibraryGroup, Release, Version};

/// What the remedy depends on.
#[derive(Clone, Copy, Default)]
pub struct Situation<'a> {
    /// The name of the file that failed, and its error.
    pub file: &'a str,
    pub error: &'a str,
    pub policy: Option<&'a Images>,
    /// The major version of CUDA that the active PyTorch is for.
    pub pytorchs_cuda: Option<u16>,
}

impl Cause {
    /// Returns the cause that the first error shows, if it is a known one.
    pub fn of_failure(messages: &Messages, toolkit: Version) -> Option<Self> {
        Self::of(messages.errors().next()?, toolkit)
    }

    /// Returns what the warnings of a compile that succeeded show of the link to come.
    pub fn foreseen_in(messages: &Messages, toolkit: Version) -> Option<Self> {
        let mut causes = messages.lines().filter_map(|line| Self::of(line, toolkit));
        causes.find(|&cause| cause == Self::TemplateKernelAcrossFiles)
    }

    /// Returns the cause that one line shows.
    pub fn of(error: &str, toolkit: Version) -> Option<Self> {
        if missing_library(error).is_some() {
            return Some(Self::MissingLibrary);
        }
        Some(TABLE.iter().find(|row| row.holds_for(toolkit) && row.shows_in(error))?.cause)
    }

    /// Returns true if no CUDA source at all compiles with this problem.
    pub fn breaks_every_compile(self) -> bool {
        matches!(self, Self::HostCompiler | Self::CLibrary)
    }

    /// Returns the cause and its remedy, as sentences.
    pub fn advice(self, situation: Situation) -> Option<String> {
        // A cause has a row for each release that has it. The error tells which, if the journal has kept enough of it.
        let rows = TABLE.iter().filter(|row| row.cause == self);
        let row = rows.min_by_key(|row| (!row.shows_in(situation.error), row.since))?;
        Some(format!("{}. {}", row.explanation, row.advice_in(situation)))
    }
}

impl KnownCause {
    fn holds_for(&self, toolkit: Version) -> bool {
        self.since <= toolkit && !matches!(self.advice, Advice::NewerCuda(major) if toolkit.0 >= major)
    }

    fn shows_in(&self, error: &str) -> bool {
        let error = normalised(error);
        self.signs.iter().any(|texts| texts.iter().all(|text| error.contains(text)))
    }

    fn advice_in(&self, situation: Situation) -> String {
        let older = self.since.0.saturating_sub(1);
        let pytorch_refuses_older = situation.pytorchs_cuda.is_some_and(|major| major > older);
        match self.advice {
            Advice::OlderCudaOrFlag(None) if pytorch_refuses_older && builds_policy(older, situation) => format!(
                "Use --nvcc=auto --cuda-version={older}, in a clean build directory. Your PyTorch refuses that, so for an \
                 extension, first install one for CUDA {older}."
            ),
            Advice::Auto => "Use --nvcc=auto, which finds or fetches what fits.".into(),
            Advice::OlderCudaOrFlag(_) if !pytorch_refuses_older && builds_policy(older, situation) => {
                format!("Use --nvcc=auto --cuda-version={older}, in a clean build directory.")
            }
            Advice::OlderCudaOrFlag(Some(flag)) => format!("Build again with NVCC_APPEND_FLAGS={flag}."),
            Advice::OlderCudaOrFlag(None) => {
                format!("CUDA {older} cannot build your targets, so the source must be ported.")
            }
            Advice::NewerCuda(major) if builds_policy(major, situation) => {
                format!("Use --nvcc=auto --cuda-version={major}, in a clean build directory.")
            }
            Advice::NewerCuda(major) => {
                format!("CUDA {major} cannot build all your targets, so take the oldest off the list.")
            }
            Advice::Libraries => match missing_library(situation.error) {
                Some(library) if matches!(library.group, LibraryGroup::Extra | LibraryGroup::Static) => {
                    format!(
                        "Use --nvcc=auto, and add {0} to the libraries, as in --libraries=standard,{0}.",
                        library.name
                    )
                }
                _ => "Use --nvcc=auto --libraries=standard.".into(),
            },
            Advice::TryOrRule => format!(
                "Use --on-conflict=try, or in a policy file: rule = [{{ files = [{:?}], on-conflict = \"try\" }}]",
                situation.file
            ),
            Advice::Other(text) => text.into(),
        }
    }
}

/// Returns true if the last toolkit of a major version builds every target of the policy.
fn builds_policy(major: u16, situation: Situation) -> bool {
    let Some(version) = Version::known_toolkits().rfind(|version| version.0 == major) else { return false };
    let release = Release::new(version, Vec::new());
    situation.policy.is_none_or(|policy| policy.iter().all(|image| release.builds(image.target)))
}

/// Returns the CUDA library of which an error says that it, or one of its headers, was not found.
fn missing_library(error: &str) -> Option<&'static Library> {
    let by_header = missing_header(error).and_then(Library::with_header);
    by_header.or_else(|| Library::linked_as(missing_link_name(error)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// wrapper-tests/failing.rs has the real messages of the causes. These are errors that only look like them.
    #[test]
    fn an_error_that_only_resembles_a_cause_has_none() {
        for (error, toolkit) in [
            ("k.cu(3): error: class \"cudaDeviceProp\" has no member \"colour\"", Version(13, 0)),
            ("error: 'struct cudaDeviceProp' has no member named 'rate'; did you mean 'clockRate'?", Version(13, 0)),
            ("#error Thrust requires at least C++14", Version(12, 9)),
            ("k.cu:1:10: fatal error: cublas_helpers.h: No such file or directory", Version(13, 0)),
            ("k.o: relocation truncated to fit: R_X86_64_PC32 against `.bss'", Version(13, 0)),
        ] {
            assert_eq!(Cause::of(error, toolkit), None, "{error}");
        }
    }
}
