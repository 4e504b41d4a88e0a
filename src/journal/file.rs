use std::collections::HashSet;
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;

use super::Record;
use crate::os::signals;

const RECORD_START: &[u8] = b"{\"schema\":";
const MAX_LINE: u64 = 16 << 20;

/// Adds one line in one write, which the kernel keeps whole among parallel calls.
pub fn append(path: &Path, record: &Record) -> io::Result<()> {
    let mut line = serde_json::to_vec(record)?;
    line.push(b'\n');
    let mut file = OpenOptions::new().append(true).create(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path)?;
    let written = signals::surviving_failed_writes(|| file.write(&line))?;
    if written == line.len() { Ok(()) } else { Err(io::ErrorKind::StorageFull.into()) }
}

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("cannot read the journal '{}': {cause}; name the file that the build's journal setting named", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("'{}' is not a journal: no line of it is a record; name the file that the build's journal setting named", .0.display())]
    NoRecords(PathBuf),
    #[error("'{}', line {line}: this record has schema {schema}; read it with the newer nvcc-shim that wrote it", path.display())]
    TooNew { path: PathBuf, line: usize, schema: u32 },
}

#[derive(Debug, Default)]
pub struct Journal {
    pub records: Vec<Record>,
    /// The numbers of the lines that are not whole records.
    pub damaged_lines: Vec<usize>,
}

impl Journal {
    pub fn read(path: &Path) -> Result<Self, JournalError> {
        let unreadable = |cause| JournalError::Unreadable { path: path.into(), cause };
        let mut reader = BufReader::new(File::open(path).map_err(unreadable)?);
        let (mut journal, mut text) = (Self::default(), Vec::new());
        for line in 1.. {
            text.clear();
            match reader.by_ref().take(MAX_LINE).read_until(b'\n', &mut text).map_err(unreadable)? as u64 {
                0 => break,
                MAX_LINE => return Err(unreadable(io::Error::other(format!("line {line} is longer than 16 MiB")))),
                _ => {}
            }
            let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).trim_ascii();
            // A full disk leaves half a record, and the next one follows it on the same line.
            let start = memchr::memmem::rfind(text, RECORD_START).unwrap_or(0);
            let record = serde_json::from_slice::<Record>(&text[start..]).ok().filter(|record| record.schema > 0);
            if start > 0 || (record.is_none() && !text.is_empty()) {
                journal.damaged_lines.push(line);
            }
            match record {
                Some(Record { schema, .. }) if schema > Record::SCHEMA => {
                    return Err(JournalError::TooNew { path: path.into(), line, schema });
                }
                record => journal.records.extend(record),
            }
        }
        if journal.records.is_empty() && !journal.damaged_lines.is_empty() {
            return Err(JournalError::NoRecords(path.into()));
        }
        Ok(journal)
    }

    /// The calls whose outputs make up the build: of those that made the same file, the last.
    pub fn current(&self) -> Vec<&Record> {
        let mut seen = HashSet::new();
        let lasting = self.records.iter().rev().filter(|record| !record.configure && !record.failed);
        let mut current: Vec<_> =
            lasting.filter(|record| seen.insert((&record.sources, &record.output, record.phase as u8))).collect();
        current.reverse();
        current
    }
}
