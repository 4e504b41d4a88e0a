use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use super::Outcome;
use super::output::{self, counted, some_of};
use crate::arch::Image;
use crate::journal::{Journal, Summary};
use crate::os::joined;

#[derive(clap::Args)]
pub struct Report {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The file that the build's journal setting named
    journal: PathBuf,
}

impl Report {
    pub fn execute(self) -> Outcome {
        output::show(&Summary::of(&Journal::read(&self.journal)?), self.json)?;
        Ok(0)
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tally = |counts: &BTreeMap<Image, usize>| {
            if counts.is_empty() {
                "nothing".into()
            } else {
                joined(counts.iter().map(|(image, count)| format!("{image} ({count})")), ", ")
            }
        };
        let list =
            |images: &[Image]| if images.is_empty() { "targets that nvcc chose".into() } else { joined(images, " ") };
        let failed = if self.failed_calls > 0 { format!(", {} failed", self.failed_calls) } else { String::new() };
        writeln!(
            formatter,
            "{} ({} while configuring{failed}), {}",
            counted(self.calls, "call"),
            self.configure_calls,
            counted(self.exceptions.len(), "exception")
        )?;
        writeln!(formatter, "Dropped: {}\nAdded: {}", tally(&self.dropped), tally(&self.added))?;
        if let Some(first) = self.damaged_lines.first() {
            writeln!(
                formatter,
                "Warning: skipped {}, the first at line {first}; a full disk leaves such lines",
                counted(self.damaged_lines.len(), "damaged record")
            )?;
        }
        if !self.exceptions.is_empty() {
            writeln!(formatter, "\nExceptions:")?;
        }
        for exception in &self.exceptions {
            writeln!(
                formatter,
                "  {} got {}: {}",
                exception.file,
                list(exception.built.as_deref().unwrap_or_default()),
                exception.reason
            )?;
        }
        if self.arch_lists.len() > 1 {
            writeln!(
                formatter,
                "\nFiles were built with different target lists. Thrust puts the list in its symbol names, so they may not link together:"
            )?;
            for group in &self.arch_lists {
                write!(
                    formatter,
                    "  {}: {}\n{}",
                    list(&group.list),
                    counted(group.files.len(), "file"),
                    some_of(group.files.iter(), "    ")
                )?;
            }
        }
        if !self.rules.is_empty() {
            write!(formatter, "\n# These rules, in the policy file, make the exceptions explicit.\n{}", self.rules)?;
        }
        Ok(())
    }
}
