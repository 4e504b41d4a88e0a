use std::fmt;

use bytesize::ByteSize;
use serde::Serialize;

use super::output::{self, Status};
use crate::os::Environment;
use crate::store::{DataDirectory, Pruner};

#[derive(clap::Args)]
pub struct Prune {
    /// Keep what has been used within so many days
    #[arg(long, value_name = "N", default_value_t = 90)]
    days: u32,
    /// Only say what would be removed
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Pruned {
    schema: u32,
    dry_run: bool,
    removed: Vec<Removed>,
}

#[derive(Serialize)]
struct Removed {
    name: String,
    bytes: u64,
}

impl Prune {
    /// Removes what is unused, and says what that freed. It goes on after an entry that cannot be removed.
    pub fn execute(self, environment: &Environment) -> Status {
        let data = DataDirectory::locate(environment)?;
        let pruner = Pruner::new(&data)?;
        let (mut removed, mut first_error) = (Vec::new(), None);
        for unused in pruner.unused(self.days) {
            if !self.dry_run
                && let Err(error) = pruner.remove(&unused)
            {
                first_error.get_or_insert(error);
                continue;
            }
            removed.push(Removed { name: unused.name, bytes: unused.bytes });
        }
        output::show(&Pruned { schema: 1, dry_run: self.dry_run, removed }, self.json)?;
        first_error.map_or(Ok(0), |error| Err(error.into()))
    }
}

impl fmt::Display for Pruned {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.removed.is_empty() {
            return writeln!(formatter, "Nothing to remove.");
        }
        let rows = self.removed.iter().map(|entry| [entry.name.clone(), ByteSize(entry.bytes).to_string()]);
        let total = ByteSize(self.removed.iter().map(|entry| entry.bytes).sum());
        writeln!(formatter, "{}{} {total}.", output::table(rows), if self.dry_run { "Would free" } else { "Freed" })
    }
}
