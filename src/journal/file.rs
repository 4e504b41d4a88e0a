use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;

use serde::Deserialize;

use super::{Line, Record};
use crate::os::signals;

const RECORD_START: &[u8] = b"{\"schema\":";
const MAX_LINE: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfMissing {
    Create,
    Fail,
}

/// Adds one line in one write, which the kernel keeps whole among parallel calls.
pub fn append(path: &Path, line: &Line, if_missing: IfMissing) -> io::Result<()> {
    let mut line = line.to_json()?;
    line.push(b'\n');
    let mut file = open_to_append(path, if_missing)?;
    let written = signals::surviving_failed_writes(|| file.write(&line))?;
    if written == line.len() { Ok(()) } else { Err(io::ErrorKind::StorageFull.into()) }
}

/// Makes a journal if it is not there yet.
pub fn create(path: &Path) -> io::Result<()> {
    open_to_append(path, IfMissing::Create).map(drop)
}

fn open_to_append(path: &Path, if_missing: IfMissing) -> io::Result<File> {
    OpenOptions::new()
        .append(true)
        .create(if_missing == IfMissing::Create)
        .custom_flags(OFlag::O_NONBLOCK.bits())
        .open(path)
}

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("cannot read the journal '{}': {cause}; name the file that the build's journal setting named", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("'{}' is not a journal: no line of it is a record; name the file that the build's journal setting named", .0.display())]
    NoRecords(PathBuf),
    #[error("'{}', line {line}: this record has schema {schema}, from a newer nvcc-shim; read it with the version that wrote it", path.display())]
    TooNew { path: PathBuf, line: usize, schema: u64 },
}

/// The numbers of the lines that are not whole records.
pub type DamagedLines = Vec<usize>;

pub fn read(path: &Path, mut take: impl FnMut(Record)) -> Result<DamagedLines, JournalError> {
    read_from(open(path)?, path, |line| {
        if let Line::Call(record) = line {
            take(record);
        }
    })
}

pub(super) fn open(path: &Path) -> Result<impl BufRead, JournalError> {
    let file = File::open(path).map_err(|cause| unreadable(path, cause))?;
    Ok(BufReader::with_capacity(64 << 10, file))
}

/// Hands each line of a journal to `take`, and returns the numbers of the damaged ones. `path` is only for error
/// messages.
pub(super) fn read_from(
    mut reader: impl BufRead,
    path: &Path,
    mut take: impl FnMut(Line),
) -> Result<DamagedLines, JournalError> {
    let record_start = memchr::memmem::FinderRev::new(RECORD_START);
    let (mut damaged, mut has_records, mut text) = (Vec::new(), false, Vec::new());
    for line in 1.. {
        text.clear();
        match reader.by_ref().take(MAX_LINE).read_until(b'\n', &mut text).map_err(|cause| unreadable(path, cause))?
            as u64
        {
            0 => break,
            MAX_LINE => return Err(unreadable(path, io::Error::other(format!("line {line} is longer than 16 MiB")))),
            _ => {}
        }
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).trim_ascii();
        if text.is_empty() {
            continue;
        }
        let mut parsed = Line::parse(text);
        if parsed.is_none() {
            damaged.push(line);
            // A full disk leaves half a record, and the next one follows it on the same line.
            let last = &text[record_start.rfind(text).unwrap_or(0)..];
            if let Some(schema) = schema_of(last).filter(|&schema| schema > Record::SCHEMA.into()) {
                return Err(JournalError::TooNew { path: path.into(), line, schema });
            }
            parsed = Line::parse(last);
        }
        if let Some(parsed) = parsed {
            has_records = true;
            take(parsed);
        }
    }
    if has_records || damaged.is_empty() { Ok(damaged) } else { Err(JournalError::NoRecords(path.into())) }
}

fn unreadable(path: &Path, cause: io::Error) -> JournalError {
    JournalError::Unreadable { path: path.into(), cause }
}

/// Reads the one field that every schema has.
fn schema_of(text: &[u8]) -> Option<u64> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u64,
    }
    serde_json::from_slice::<Versioned>(text).ok().map(|record| record.schema)
}
