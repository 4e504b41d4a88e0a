//! A command's result: its exit status, and what it prints as text or as JSON.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use serde::Serialize;

/// The exit status, or why the command could not do its job. The program then exits with 2.
pub type Status = Result<i32, Box<dyn std::error::Error>>;

/// How many places or files a group names before it only counts the rest.
const NAMED: usize = 3;

pub fn print(bytes: impl AsRef<[u8]>) -> io::Result<()> {
    to_stdout(|stdout| stdout.write_all(bytes.as_ref()))
}

/// Prints a value on stdout, as JSON or as text.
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

/// Returns the first few items, one to a line, and then the number of the rest.
pub fn some_of(items: impl ExactSizeIterator<Item = impl Display>, indent: &str) -> String {
    let rest = items.len().saturating_sub(NAMED);
    let mut text: String = items.take(NAMED).map(|item| format!("{indent}{item}\n")).collect();
    if rest > 0 {
        text += &format!("{indent}and {rest} more (--json lists all)\n");
    }
    text
}

/// Returns the rows as text, with their columns lined up.
pub fn table<const COLUMNS: usize>(rows: impl IntoIterator<Item = [String; COLUMNS]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [_; COLUMNS] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(200));
    let mut text = String::new();
    for row in &rows {
        let line: String = row.iter().zip(widths).map(|(cell, width)| format!("  {cell:width$}")).collect();
        text += line.trim_end();
        text.push('\n');
    }
    text
}
