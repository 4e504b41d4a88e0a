//! What `audit` prints.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use console::{Style, pad_str};
use serde::{Serialize, Serializer};

use super::files::Doubt;
use super::rows::{self, Row, RowCell};
use super::sentence::sentence;
use crate::arch::Images;
use crate::cli::output::some_of;
use crate::cli::scan::Unread;
use crate::text::{counted, few_of, file_name, joined};
use crate::verdict::{Cell, Machine, Support};

/// Up to this many rows are all listed.
const FEW_ROWS: usize = 12;
const FEW_FILES: usize = 3;
const ALL_OUTCOMES: [Support; 6] =
    [Support::No, Support::Lacks, Support::Partly, Support::Jit, Support::Selects, Support::Runs];

pub struct Table {
    pub machines: Vec<Machine>,
    pub rows: Vec<Row>,
    pub rest: Unread,
    pub doubts: Vec<Doubt>,
    /// Nobody named the GPUs, and this machine has none.
    pub is_survey: bool,
    pub lists_all: bool,
}

/// Returns how the table shows an outcome.
fn word_and_style(outcome: Support) -> (&'static str, Style) {
    match outcome {
        Support::No => ("no", Style::new().red().bold()),
        Support::Lacks => ("lacks", Style::new().red()),
        Support::Partly => ("partly", Style::new().yellow()),
        Support::Jit => ("jit", Style::new().cyan()),
        Support::Selects => ("selects", Style::new().green()),
        Support::Runs => ("runs", Style::new().green()),
    }
}

/// Returns a cell's coloured text, such as `runs` or `partly (2 of 9)`.
fn cell_text(cell: &Cell) -> String {
    let (word, style) = word_and_style(cell.outcome);
    let text = match cell.outcome {
        Support::Partly => format!("{word} ({} of {})", cell.failing_units, cell.units),
        _ => word.into(),
    };
    style.apply_to(text).to_string()
}

impl Table {
    /// Returns true if there are so many rows that only those with a problem are listed, grouped by Python environment.
    fn is_condensed(&self) -> bool {
        !self.lists_all && self.rows.len() > FEW_ROWS
    }

    /// Writes the table. A condensed one has only the rows with a problem, and counts the rest.
    fn write_rows(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let with_problem = self.rows.iter().filter(|row| row.worst() <= Support::Partly);
        let (listed, rest) = if self.is_condensed() {
            (rows::by_python_environment(with_problem.clone()), self.rows.len() - with_problem.count())
        } else {
            (self.rows.clone(), 0)
        };
        if !listed.is_empty() {
            self.write_grid(&listed, out)?;
        }
        match rest {
            0 => writeln!(out),
            rest => writeln!(out, "{} with no problem (--all lists them)", counted(rest, "row")),
        }
    }

    /// Writes `rows` in aligned columns, one for each GPU, under a heading.
    fn write_grid(&self, rows: &[Row], out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines: Vec<(Vec<String>, &str)> =
            vec![(self.machines.iter().map(|machine| machine.gpu.dotted()).collect(), "")];
        for row in rows {
            lines.push((row.cells.iter().map(|cell| cell_text(&cell.cell)).collect(), &row.name));
        }
        let mut widths = vec![0; self.machines.len()];
        for (cells, _) in &lines {
            for (width, cell) in widths.iter_mut().zip(cells) {
                *width = console::measure_text_width(cell).max(*width);
            }
        }
        for (cells, name) in &lines {
            let padded =
                cells.iter().zip(&widths).map(|(cell, &width)| pad_str(cell, width, console::Alignment::Left, None));
            writeln!(out, "{}", format!("{}  {name}", joined(padded, "  ")).trim_end())?;
        }
        Ok(())
    }

    fn heading(&self, column: usize) -> String {
        let Machine { gpu, driver } = self.machines[column];
        format!("GPU {}{}", gpu.dotted(), driver.map(|driver| format!(" with driver {driver}")).unwrap_or_default())
    }

    /// Writes one line for each GPU, which says that everything runs.
    fn write_all_is_well(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unread = match self.rest.unread.len() {
            0 => String::new(),
            count => format!("; not opened: {}, archived or with no sign of CUDA", counted(count, "file")),
        };
        for column in 0..self.machines.len() {
            writeln!(out, "{}: everything runs ({}{unread})", self.heading(column), self.totals(column))?;
        }
        Ok(())
    }

    /// Counts the rows of one GPU by outcome, as in `3 jit, 40 runs`.
    fn totals(&self, column: usize) -> String {
        let mut totals = Vec::new();
        for outcome in ALL_OUTCOMES {
            let count = self.rows.iter().filter(|row| row.cells[column].cell.outcome == outcome).count();
            if count > 0 {
                let (word, style) = word_and_style(outcome);
                totals.push(format!("{count} {}", style.apply_to(word)));
            }
        }
        totals.join(", ")
    }

    /// Writes why files do not run on one GPU. Files are grouped by their reason, and then by their remedy.
    fn write_reasons(&self, column: usize, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut reasons: BTreeMap<_, (BTreeSet<_>, BTreeMap<_, Vec<_>>)> = BTreeMap::new();
        for RowCell { cell, files, .. } in self.rows.iter().map(|row| &row.cells[column]) {
            if let Some((obstacle, provenance)) = cell.obstacle {
                let (why, remedy) = self.machines[column].explain(obstacle, provenance);
                let (toolkits, remedies) = reasons.entry((obstacle, why)).or_default();
                toolkits.extend(provenance.toolkit);
                remedies.entry(remedy).or_default().extend(files);
            }
        }
        for ((_, why), (toolkits, remedies)) in reasons {
            writeln!(out, "  Why: {why}{}", built_with(toolkits))?;
            let has_many = self.is_condensed() && remedies.values().map(Vec::len).sum::<usize>() > FEW_FILES;
            let mut remedies = Vec::from_iter(remedies);
            remedies.sort_by_key(|(_, files)| Reverse(files.len()));
            for (index, (remedy, mut files)) in remedies.into_iter().enumerate() {
                files.sort();
                let is_all_partial = files.iter().all(|(outcome, ..)| *outcome == Support::Partly);
                let caveat = if is_all_partial { "none if the program never launches those here; else " } else { "" };
                let file_names = files.iter().map(|(_, name, _)| file_name(name));
                let subject =
                    if has_many && index > 0 { format!(" for {}", few_of(file_names)) } else { String::new() };
                if !has_many {
                    out.write_str(&some_of(files.into_iter().map(described), "    "))?;
                }
                writeln!(out, "  Remedy{subject}: {caveat}{remedy}")?;
            }
        }
        Ok(())
    }
}

fn described((outcome, name, images): &(Support, String, Images)) -> String {
    let part = if *outcome == Support::Partly { "some kernels of " } else { "" };
    format!("{part}{name} (holds {images})")
}

fn built_with(toolkits: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let toolkits = joined(toolkits, ", ");
    if toolkits.is_empty() { toolkits } else { format!("; built with CUDA {toolkits}") }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_verdicts(out)?;
        if !self.doubts.is_empty() {
            writeln!(out, "Cannot tell whether these load:")?;
            out.write_str(&some_of(self.doubts.iter().map(|Doubt { file, why }| format!("{file}: {why}")), "  "))?;
        }
        Ok(())
    }
}

impl Table {
    fn write_verdicts(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rows.is_empty() {
            return write!(out, "No device code found.\n{}", self.rest);
        }
        if self.is_condensed() && !self.is_survey && self.rows.iter().all(|row| row.worst() > Support::Partly) {
            return self.write_all_is_well(out);
        }
        if let ([row], [machine]) = (&self.rows[..], &self.machines[..]) {
            writeln!(out, "{}", sentence(row, *machine))?;
            self.write_reasons(0, out)?;
            if !row.cells[0].needs.is_empty() {
                writeln!(out, "  It needs {}.", joined(&row.cells[0].needs, ", "))?;
            }
            return write!(out, "{}", self.rest);
        }
        self.write_rows(out)?;
        for column in 0..self.machines.len() {
            writeln!(out, "{}: {}", self.heading(column), self.totals(column))?;
            if !self.is_survey {
                self.write_reasons(column, out)?;
            }
        }
        if self.is_survey {
            writeln!(
                out,
                "No GPU is visible here, so this is one of each generation. Name yours with --gpu to see why."
            )?;
        }
        write!(out, "{}", self.rest)
    }
}

#[derive(Serialize)]
struct TableDocument<'a> {
    schema: u32,
    gpus: Vec<String>,
    driver: Option<String>,
    rows: Vec<RowDocument<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    may_not_load: &'a [Doubt],
    #[serde(flatten)]
    rest: &'a Unread,
}

#[derive(Serialize)]
struct RowDocument<'a> {
    name: &'a str,
    gpus: BTreeMap<String, CellDocument<'a>>,
}

#[derive(Serialize)]
struct CellDocument<'a> {
    #[serde(flatten)]
    cell: &'a Cell,
    why: Option<String>,
    /// The CUDA release behind the code that does not run.
    built_with: Option<String>,
    remedy: Option<String>,
    /// The files that have a problem.
    files: Vec<&'a str>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    needs: &'a BTreeSet<String>,
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut rows = Vec::new();
        for row in &self.rows {
            let mut gpus = BTreeMap::new();
            for (machine, RowCell { cell, files, needs }) in self.machines.iter().zip(&row.cells) {
                let (why, remedy) =
                    cell.obstacle.map(|(obstacle, provenance)| machine.explain(obstacle, provenance)).unzip();
                let built_with =
                    cell.obstacle.and_then(|(_, provenance)| provenance.toolkit).map(|toolkit| toolkit.to_string());
                let files = files.iter().map(|(_, name, _)| name.as_str()).collect();
                gpus.insert(machine.gpu.dotted(), CellDocument { cell, why, built_with, remedy, files, needs });
            }
            rows.push(RowDocument { name: &row.name, gpus });
        }
        let gpus = self.machines.iter().map(|machine| machine.gpu.dotted()).collect();
        let driver = self.machines.first().and_then(|machine| machine.driver).map(|driver| driver.to_string());
        TableDocument { schema: 1, gpus, driver, rows, may_not_load: &self.doubts, rest: &self.rest }
            .serialize(serializer)
    }
}
