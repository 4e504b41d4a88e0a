//! The answer for one row and one GPU, which needs no table.

use super::rows::{Row, RowCell};
use crate::arch::{Gpu, Images, Kind, dotted};
use crate::verdict::{Machine, Obstacle, Support};

/// Words the verdict on one file and one GPU as a sentence.
pub fn sentence(row: &Row, Machine { gpu, driver }: Machine) -> String {
    let RowCell { cell, files, .. } = &row.cells[0];
    let example = Gpu::of(gpu).and_then(|gpu| gpu.products().next()).map(|name| format!(" (such as {name})"));
    let driver = driver.map(|driver| format!(" with driver {driver}"));
    let (name, place) = (&row.name, gpu.dotted() + &example.unwrap_or_default() + &driver.unwrap_or_default());
    let held: Images = files.iter().flat_map(|(.., images)| images.iter()).collect();
    match (cell.outcome, cell.obstacle) {
        (Support::Runs, _) => format!("{name} runs on {place}."),
        (Support::Selects, _) => format!("{name} runs on {place}: it selects its kernels by GPU."),
        (Support::Jit, _) => format!("{name} runs on {place}, once the driver has compiled its PTX (jit)."),
        (Support::Lacks, _) => format!("{name} has code for {place}, but would not load."),
        (Support::Partly, _) => {
            format!("{name} runs only partly on {place}: {} of its {} units do not.", cell.failing_units, cell.units)
        }
        (Support::No, Some((Obstacle::NoImage, _))) if held.has(Kind::Sass) => {
            format!("{name} does not run on {place}: it was built for {} only.", dotted(&held.targets(Kind::Sass)))
        }
        (Support::No, _) => format!("{name} does not run on {place}."),
    }
}
