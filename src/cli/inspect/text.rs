//! What `inspect` prints without `--json`.

use std::collections::BTreeMap;
use std::fmt;

use bytesize::ByteSize;

use super::inspection::{FileReport, Floor, Inspection};
use crate::arch::Image;
use crate::cli::output::{self, some_of};
use crate::text::{counted, joined};
use crate::verdict;

/// For each outcome, how many different reasons are spelled out.
const REASONS_SHOWN: usize = 3;

impl fmt::Display for Inspection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.files.is_empty() && self.rest.errors.is_empty() {
            writeln!(formatter, "No device code found.")?;
        }
        for file in &self.files {
            write!(formatter, "{file}")?;
        }
        self.rest.fmt(formatter)
    }
}

impl fmt::Display for FileReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ignored = if self.ignored_units > 0 {
            format!(" ({} more ignored: link stubs, host-only sources, cudadevrt)", self.ignored_units)
        } else {
            String::new()
        };
        writeln!(formatter, "{}: {}{ignored}", self.file, counted(self.units.len(), "unit"))?;
        let floors = [(&self.sass_driver, "SASS"), (&self.jit_driver, "JIT")];
        let drivers =
            joined(floors.into_iter().filter_map(|(floor, purpose)| Some(floor_text(floor.as_ref()?, purpose))), ", ");
        let rows = [
            ("SASS", self.with_sizes(&self.sass)),
            ("PTX", self.with_sizes(&self.ptx)),
            ("LTO", self.with_sizes(&self.lto)),
            ("cudart", self.cudart.clone().unwrap_or_default()),
            ("driver", drivers),
        ];
        formatter.write_str(&output::table(
            rows.into_iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| [name.into(), text]),
        ))?;

        self.write_predictions(formatter)
    }
}

fn floor_text(floor: &Floor, purpose: &str) -> String {
    let remark = if floor.met == Some(false) { " (yours is too old)" } else { "" };
    format!("{} or later for {purpose}{remark}", floor.needs)
}

impl FileReport {
    fn with_sizes(&self, images: &[Image]) -> String {
        joined(images.iter().map(|image| format!("{image} ({})", ByteSize(self.bytes[image]))), ", ")
    }

    /// Writes the units grouped by outcome, and within that by reason.
    fn write_predictions(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut outcomes: BTreeMap<_, BTreeMap<_, Vec<_>>> = BTreeMap::new();
        for (prediction, place) in self.units.iter().filter_map(|unit| Some((unit.on_gpu.as_ref()?, &unit.place))) {
            let reasons = outcomes.entry(prediction.outcome).or_default();
            reasons
                .entry((prediction.empty_kernels.is_empty(), &prediction.why, &prediction.remedy))
                .or_default()
                .push(place);
        }
        for (outcome, reasons) in outcomes {
            let outcome = match outcome {
                verdict::LoadOutcome::Fails => "FAILS",
                verdict::LoadOutcome::NotGuaranteed => "not guaranteed",
                verdict::LoadOutcome::Jit => "JIT",
                verdict::LoadOutcome::Runs => "runs",
            };
            for ((_, why, remedy), places) in reasons.iter().take(REASONS_SHOWN) {
                let units = counted(places.len(), "unit");
                write!(formatter, "  {outcome} ({units}): {why}\n{}", some_of(places.iter(), "    "))?;
                if let Some(remedy) = remedy {
                    writeln!(formatter, "    Remedy: {remedy}")?;
                }
            }
            let others: usize = reasons.values().skip(REASONS_SHOWN).map(Vec::len).sum();
            if others > 0 {
                writeln!(formatter, "  {outcome} ({}): --json lists all", counted(others, "other unit"))?;
            }
        }
        Ok(())
    }
}
