//! Printing a command's one result, as text or as JSON.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use serde::Serialize;

/// How many places or files a group names before it only counts the rest.
const NAMED: usize = 3;

pub fn print(bytes: impl AsRef<[u8]>) -> io::Result<()> {
    to_stdout(|stdout| stdout.write_all(bytes.as_ref()))
}

pub fn show(value: &(impl Display + Serialize), json: bool) -> io::Result<()> {
    to_stdout(|stdout| {
        if json {
            serde_json::to_writer_pretty(&mut *stdout, value).map_err(io::Error::from).and_then(|()| writeln!(stdout))
        } else {
            write!(stdout, "{value}")
        }
    })
}

fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut stdout = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    write(&mut stdout)
        .and_then(|()| stdout.flush())
        .map_err(|cause| io::Error::other(format!("cannot write to standard output: {cause}")))
}

/// The first few items, one to a line, and the number of the rest.
pub fn some_of(items: impl ExactSizeIterator<Item = impl Display>, indent: &str) -> String {
    let rest = items.len().saturating_sub(NAMED);
    let more = (rest > 0).then(|| format!("and {rest} more (--json lists all)"));
    items.take(NAMED).map(|item| item.to_string()).chain(more).map(|line| format!("{indent}{line}\n")).collect()
}

/// Rows with their columns lined up.
pub fn table<const COLUMNS: usize>(rows: impl IntoIterator<Item = [String; COLUMNS]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [_; COLUMNS] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(200));
    let line = |row: &[String; COLUMNS]| {
        row.iter().zip(widths).map(|(cell, width)| format!("  {cell:width$}")).collect::<String>()
    };
    rows.iter().map(|row| format!("{}\n", line(row).trim_end())).collect()
}
