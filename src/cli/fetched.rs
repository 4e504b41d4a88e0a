use std::fmt;

use bytesize::ByteSize;
use serde::Serialize;

use super::{Status, output};
use crate::os::Environment;
use crate::store::{DataDirectory, Fetched, Pruner};
use crate::text::{joined, shown_path};

#[derive(clap::Args)]
pub struct FetchedCommand {
    /// Remove one by its name, or all
    #[arg(long, value_name = "NAME")]
    remove: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listing {
    schema: u32,
    fetched: Vec<FetchedPart>,
}

#[derive(Serialize)]
struct FetchedPart {
    name: String,
    bytes: u64,
    path: String,
}

impl FetchedCommand {
    /// Removes what the user named, and then lists what is left, with its size.
    pub fn execute(self, environment: &Environment) -> Status {
        let data = DataDirectory::locate(environment)?;
        let store = Fetched(&data);
        if !self.remove.is_empty() {
            self.remove_from(&store)?;
        }
        let fetched = store.parts().into_iter().map(|part| FetchedPart {
            bytes: part.size(),
            path: shown_path(&part.root),
            name: part.name,
        });
        output::show(&Listing { schema: 1, fetched: fetched.collect() }, self.json)?;
        Ok(0)
    }

    /// Removes the named parts. If any is unknown or in use, it removes nothing.
    fn remove_from(&self, store: &Fetched) -> Result<(), Box<dyn std::error::Error>> {
        let mut parts = store.parts();
        if let Some(unknown) =
            self.remove.iter().find(|&name| name != "all" && parts.iter().all(|part| part.name != *name))
        {
            let names = joined(parts.iter().map(|part| part.name.as_str()).chain(["all"]), ", ");
            return Err(format!("nothing named '{}' was fetched; choose from {names}", unknown.escape_debug()).into());
        }
        parts.retain(|part| self.remove.iter().any(|name| name == "all" || *name == part.name));
        let pruner = Pruner::new(store.0)?;
        if let Some(busy) = parts.iter().find(|part| pruner.is_part_in_use(part)) {
            return Err(
                format!("a running build uses {}, so nothing was removed; wait for it to end", busy.name).into()
            );
        }
        let lock = store.lock()?;
        for part in &parts {
            lock.remove(part)?;
        }
        Ok(())
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.fetched.is_empty() {
            return writeln!(formatter, "Nothing is fetched.");
        }
        let rows = self.fetched.iter().map(|row| [row.name.clone(), ByteSize(row.bytes).to_string(), row.path.clone()]);
        formatter.write_str(&output::table(rows))
    }
}
