use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use bytesize::ByteSize;

use super::Status;
use super::output::{self, some_of};
use crate::arch::{Built, Image};
use crate::journal::{Build, Costs, Remedies, RunJournal};
use crate::os::Environment;
use crate::plan::{FALLBACK_REASON, Remark, Topic};
use crate::text::{counted, joined, shown};

#[derive(clap::Args)]
pub struct Report {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The file that the build's journal setting named [default: that of the run that ended last]
    journal: Option<PathBuf>,
}

impl Report {
    pub fn execute(self, environment: &Environment) -> Status {
        let journal = self.journal.or_else(|| RunJournal::latest(environment));
        let journal = journal.ok_or("there has been no nvcc-shim run yet; build under one, or name a journal")?;
        let build = Build::read(&journal)?;
        output::show(&build, self.json)?;
        // The process is about to end, and to free a large build record by record would take a tenth of its time.
        std::mem::forget(build);
        Ok(0)
    }
}

impl fmt::Display for Build {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_counts(self, formatter)?;
        if let Some(costs) = self.costs() {
            write_costs(&costs, formatter)?;
            write_peaks(&costs, formatter)?;
        }
        if let Some(remedies) = self.remedies() {
            write_remedies(&remedies, formatter)?;
        }
        if let Some(failure) = self.failure().or_else(|| self.foreseen_link_failure()) {
            writeln!(formatter, "\n{}", failure.lines().join("\n  "))?;
        }
        for (index, exception) in self.exceptions().enumerate() {
            let heading = if index == 0 { "\nExceptions:\n" } else { "" };
            let line = format!("{} got {}: {}", exception.file, exception.built, exception.reason);
            writeln!(formatter, "{heading}  {}", shown(line.as_bytes()))?;
        }
        for (index, remarked) in self.remarks().filter(|remarked| adds_to_exceptions(remarked.remark)).enumerate() {
            let heading = if index == 0 { "\nWarnings:\n" } else { "" };
            writeln!(formatter, "{heading}  {}", shown(remarked.remark.about(&remarked.file).as_bytes()))?;
        }
        write_arch_lists(self, formatter)?;
        let unused = self.unused_patterns();
        if !unused.is_empty() {
            let patterns = joined(unused.iter().map(|glob| shown(glob.as_str().as_bytes())), "  ");
            writeln!(formatter, "\nUnused patterns of rules, which match no file of this build: {patterns}")?;
        }
        let rules = self.rules();
        if !rules.is_empty() {
            write!(formatter, "\n# These rules, in the policy file, make the exceptions explicit.\n{rules}")?;
        }
        Ok(())
    }
}

/// The list of exceptions has named each file's other targets already, but not the error behind a fallback.
fn adds_to_exceptions(remark: &Remark) -> bool {
    !matches!(remark.topic, Topic::OtherTargets | Topic::Extra) || remark.what.contains(FALLBACK_REASON)
}

/// Writes the head of the report: how many calls there were, which targets they lost and gained, and how their checks
/// ended.
fn write_counts(build: &Build, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    let counts = &build.counts;
    if let Some(run) = &build.run {
        writeln!(formatter, "The run of {}", shown(run.as_bytes()))?;
    }
    let failed = if counts.failed_calls > 0 { format!(", {} failed", counts.failed_calls) } else { String::new() };
    let (calls, exceptions) = (counted(counts.calls, "call"), counted(build.exception_count(), "exception"));
    writeln!(formatter, "{calls} ({} while configuring{failed}), {exceptions}", counts.configure_calls)?;
    writeln!(formatter, "Dropped: {}\nAdded: {}", tally(&counts.dropped), tally(&counts.added))?;
    if !counts.checks.is_empty() {
        let results = counts.checks.iter().map(|(result, count)| format!("{count} {result:?}").to_lowercase());
        writeln!(formatter, "Checked for lost code: {}", joined(results, ", "))?;
    }
    if let Some(first) = counts.damaged_lines.first() {
        let records = counted(counts.damaged_lines.len(), "damaged record");
        writeln!(formatter, "Warning: skipped {records}, the first at line {first}; a full disk leaves such lines")?;
    }
    Ok(())
}

/// Writes the check's share of the CPU time, and the files where it took longest.
fn write_costs(costs: &Costs, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    /// A check that took less is not worth a line.
    const NOTABLE_MILLISECONDS: u64 = 100;
    const SLOWEST_FILES: usize = 5;
    let share = 100.0 * costs.check_cpu_milliseconds as f64 / costs.cpu_milliseconds.max(1) as f64;
    writeln!(formatter, "The check took {share:.1}% of {} of CPU time", seconds(costs.cpu_milliseconds))?;
    for slow in
        costs.files.iter().take(SLOWEST_FILES).filter(|slow| slow.cost.check_cpu_milliseconds >= NOTABLE_MILLISECONDS)
    {
        let (check, all) = (seconds(slow.cost.check_cpu_milliseconds), seconds(slow.cost.cpu_milliseconds));
        writeln!(formatter, "  {check} of {all}: {}", shown(slow.file.as_bytes()))?;
    }
    Ok(())
}

/// Writes the files that needed the most memory.
fn write_peaks(costs: &Costs, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    const LARGEST_FILES: usize = 20;
    let mut files: Vec<_> = costs.files.iter().collect();
    files.sort_by_key(|file| std::cmp::Reverse(file.cost.peak_memory));
    writeln!(formatter, "Peak memory:")?;
    for file in files.iter().take(LARGEST_FILES) {
        writeln!(formatter, "  {}: {}", ByteSize(file.cost.peak_memory), shown(file.file.as_bytes()))?;
    }
    if files.len() > LARGEST_FILES {
        writeln!(formatter, "  and {} (--json lists all)", counted(files.len() - LARGEST_FILES, "smaller file"))?;
    }
    Ok(())
}

/// Writes what the failed tries cost, and for each remedy the edit that would make it needless.
fn write_remedies(remedies: &Remedies, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    let cost = seconds(remedies.cpu_milliseconds);
    writeln!(formatter, "\nThe tries before a remedy took {cost} of CPU time. These edits would save that:")?;
    for remedy in &remedies.used {
        let edit = remedy.edit.as_deref().unwrap_or("see a later release's manual");
        let files = some_of(remedy.files.iter().map(|file| shown(file.as_bytes())), "    ");
        write!(formatter, "  {}: {edit}\n{files}", shown(remedy.name.as_bytes()))?;
    }
    Ok(())
}

fn seconds(milliseconds: u64) -> String {
    format!("{:.1} s", milliseconds as f64 / 1000.0)
}

/// Returns each target with its number of calls, such as `sm_70 (12), sm_75 (3)`.
fn tally(counts: &BTreeMap<Image, usize>) -> String {
    if counts.is_empty() {
        return "nothing".into();
    }
    joined(counts.iter().map(|(image, count)| format!("{image} ({count})")), ", ")
}

/// Warns if the files were built for several lists of targets, and names some files of each.
fn write_arch_lists(build: &Build, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    let groups = build.arch_lists();
    if groups.len() < 2 {
        return Ok(());
    }
    writeln!(
        formatter,
        "\nFiles were built with different target lists. Thrust puts the list in its symbol names, \
         so they may not link together:"
    )?;
    for group in groups {
        let list = if group.list.is_empty() { Built::NvccDecides.to_string() } else { group.list.to_string() };
        let files = group.files.iter().map(|file| shown(file.as_bytes()));
        write!(formatter, "  {list}: {}\n{}", counted(files.len(), "file"), some_of(files, "    "))?;
    }
    Ok(())
}
