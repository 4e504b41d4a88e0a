mod files;
mod rows;
mod sentence;
mod table;

use self::files::{AuditedFiles, FileSummary};
use self::rows::Grouping;
use self::table::Table;
use super::gpus::Gpus;
use super::scan::{ScanOptions, scan_with_places};
use super::{Status, output};
use crate::arch::{Driver, Gpu};
use crate::binary::Depth;
use crate::os::{self, Environment};
use crate::verdict::Support;

#[derive(clap::Args)]
pub struct Audit {
    /// The GPUs, such as 8.0,9.0 or 'RTX 3090' [default: native; with no GPU here, one of each generation]
    #[arg(long, alias = "gpus", value_name = "LIST")]
    gpu: Option<Gpus>,
    /// The driver, such as 550.54.14 [default: this machine's with native, else a new enough one]
    #[arg(long, value_name = "VERSION")]
    driver: Option<Driver>,
    /// One row for each directory N levels below PATH, and not for each file or package
    #[arg(long, value_name = "N")]
    depth: Option<usize>,
    /// Also list the rows that have no problem
    #[arg(long)]
    all: bool,
    /// Exit 1 also for what runs only partly, or would not load
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    scan: ScanOptions,
}

impl Audit {
    /// Prints whether the files run on each GPU. With no GPU named or present, it shows the typical ones and fails
    /// nothing.
    pub fn execute(self, environment: &Environment) -> Status {
        let asked = self.gpu.as_ref().unwrap_or(&Gpus::Native).machines(self.driver, environment);
        let is_survey = asked.is_err() && self.gpu.is_none();
        let machines = if is_survey {
            Gpus::Listed(Gpu::capabilities(|gpu| gpu.is_typical)).machines(self.driver, environment)?
        } else {
            asked?
        };
        let depth = Depth::ForGpus(Vec::from_iter(machines.iter().map(|machine| machine.gpu)).leak());
        let (found, mut rest) =
            scan_with_places(&self.scan.paths, &self.scan.ignore, depth, |binary| FileSummary::of(binary, &machines))?;
        let AuditedFiles { files, doubts, errors } =
            AuditedFiles::of(&found, !self.scan.ignore.is_empty(), environment);
        rest.add_errors(errors);
        rest.errors.iter().for_each(os::say);
        let grouping =
            self.depth.map_or(Grouping::Files, |depth| Grouping::Directories { depth, roots: &self.scan.paths });
        let table = Table { rows: rows::of(files, grouping), machines, rest, doubts, is_survey, lists_all: self.all };
        output::show(&table, self.scan.json)?;

        let worst_allowed = if self.strict { Support::Jit } else { Support::Lacks };
        let fails = !is_survey && table.rows.iter().any(|row| row.worst() < worst_allowed);
        Ok(if table.rest.errors.is_empty() { i32::from(fails) } else { 2 })
    }
}
