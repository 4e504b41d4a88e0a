//! The summary that `run` prints at its end, in at most ten lines.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::process::ExitStatus;

use super::hints::FailedStart;
use crate::arch::Version;
use crate::cli::settings::pytorch_mismatch;
use crate::journal::{Build, MAX_LINES};
use crate::os::{Environment, variables};
use crate::settings::Settings;
use crate::text::counted;
use crate::toolkit::PyTorch;

const ONLY_CONFIGURED: &str =
    "The configure step recorded the real nvcc. Run the build under nvcc-shim run too, with the same settings.";
const NO_CALL: &str = "no nvcc compile or link was seen.";

pub struct Summary<'a> {
    pub command: &'a [OsString],
    pub build: &'a Build,
    /// Why the journal is incomplete.
    pub gap: Option<String>,
    pub settings: &'a Settings,
    /// The version of the toolkit that the run has found.
    pub toolkit: Option<Version>,
    pub pytorch: Option<&'a PyTorch>,
    /// That of the build.
    pub environment: &'a Environment,
    pub status: ExitStatus,
    pub breaks_strict: bool,
}

impl Summary<'_> {
    pub fn text(&self) -> Option<String> {
        if self.status.success() { self.about_calls() } else { self.about_failure() }
    }

    /// Explains a failed command. It names no cause without evidence, because the failure may have nothing to do with CUDA.
    fn about_failure(&self) -> Option<String> {
        let failure = self.build.failure().or_else(|| self.build.foreseen_link_failure());
        let mut lines = failure.map_or_else(|| Vec::from_iter(self.why_nothing_compiled()), |failure| failure.lines());
        if lines.is_empty() {
            lines = self.hints();
        }
        let remarked = self.build.remarked_files();
        // No compile has failed, so a loss in one of them may be why the build's tests did.
        if lines.is_empty() && remarked > 0 {
            return self.about_calls();
        }
        lines.extend(self.own_notes());
        if remarked > 0 {
            lines.push(format!("nvcc-shim report has remarks on {} that compiled.", counted(remarked, "file")));
        }
        if lines.is_empty() { None } else { Some(lines.join("\n  ")) }
    }

    /// Returns the guesses for a build that failed with no call of nvcc.
    fn hints(&self) -> Vec<String> {
        // A shell gives 128 and up for a command that a signal ended.
        let Some(status @ ..128) = self.status.code().filter(|_| self.build.counts.calls == 0) else {
            return Vec::new();
        };
        let (has_toolkit, has_pytorch) = (self.toolkit.is_some(), self.pytorch.is_some());
        let mut hints = FailedStart { command: self.command, status, has_toolkit, has_pytorch }.hints();
        if !hints.is_empty() {
            hints.insert(0, "no call of nvcc was seen, so this is only a hint:".into());
        }
        hints
    }

    /// Returns what is known to stand in the way of every compile.
    fn why_nothing_compiled(&self) -> Option<String> {
        let counts = &self.build.counts;
        match self.toolkit {
            None if counts.calls == 0 && self.status.success() => {
                Some("There is no CUDA toolkit here. If the build has CUDA parts, use --nvcc=auto.".into())
            }
            // PyTorch asks nvcc for its version before it refuses. Without FORCE_CUDA, a build may succeed and not ask.
            Some(_) if counts.compiles == 0 && (counts.calls > 0 || self.status.success()) => {
                pytorch_mismatch(self.pytorch?, &self.without_journals())
            }
            _ => None,
        }
    }

    /// A question to the shim would otherwise count as a call of the build.
    fn without_journals(&self) -> Environment {
        let mut environment = self.environment.clone();
        environment.unset(variables::RUN_JOURNALS);
        environment
    }

    /// Returns the summary of the build's nvcc calls. If all went well, it returns one only for a terminal.
    fn about_calls(&self) -> Option<String> {
        let counts = &self.build.counts;
        let calls = format!("{} under {}", counted(counts.code_calls, "nvcc call"), self.settings.general);
        let (mut notes, asides) = (self.own_notes(), self.build.asides());
        notes.extend(self.build.closing_lines(MAX_LINES - notes.len() - asides.len()));
        if !notes.is_empty() {
            let strict = if self.breaks_strict { "This fails --strict. " } else { "" };
            let lines = [notes, asides].concat().join("\n  ");
            Some(format!("{calls}. Take note:\n  {lines}\n  {strict}nvcc-shim report has the details."))
        } else if counts.code_calls == 0 {
            let sentences = [Some(NO_CALL.into()), self.why_nothing_compiled()].into_iter().flatten().chain(asides);
            Some(sentences.collect::<Vec<_>>().join(" "))
        } else if !asides.is_empty() {
            Some(format!("{calls}. {}", asides.join(" ")))
        } else if std::io::stderr().is_terminal() {
            Some(format!("{calls}, with nothing to report."))
        } else {
            None
        }
    }

    /// Returns the notes that concern the run as a whole.
    fn own_notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if let Some(gap) = &self.gap {
            notes.push(format!("This summary is incomplete, and so is the run's journal: {gap}."));
        }
        if self.status.success() {
            notes.extend(self.build.ignored_failures_line());
        }
        let counts = &self.build.counts;
        if self.status.success() && counts.intercepted_configure_calls > 0 && counts.compiles == 0 {
            notes.push(ONLY_CONFIGURED.into());
        }
        notes
    }
}
