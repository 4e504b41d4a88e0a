//! Reading options files, within limits that no real build meets.

use std::fs::OpenOptions;
use std::io::{self, Read};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;

use nix::fcntl::{FcntlArg, OFlag, fcntl};

/// nvcc's own limit.
pub const MAX_DEPTH: usize = 15;
const MAX_FILES: usize = 4096;
const MAX_BYTES: u64 = 16 << 20;

pub struct OptionsText {
    pub text: Vec<u8>,
    /// The text came from a pipe, so it cannot be read again.
    pub consumed: bool,
}

/// Counts the files and bytes that one call has read. Files that include each other many times are thus refused early.
#[derive(Default)]
pub struct Budget {
    files: usize,
    bytes: u64,
}

impl Budget {
    /// Reads one options file, and counts it against the call's limits on files and bytes.
    pub fn read(&mut self, path: &Path) -> io::Result<OptionsText> {
        self.files += 1;
        if self.files > MAX_FILES {
            return Err(io::Error::other(format!("one call may read at most {MAX_FILES} options files")));
        }
        // Opening a pipe that nobody writes to would wait for ever.
        let file = OpenOptions::new().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            fcntl(&file, FcntlArg::F_SETFL(OFlag::empty()))?;
        }
        let mut text = Vec::with_capacity(metadata.len().min(MAX_BYTES) as usize + 1);
        self.bytes += file.take(MAX_BYTES - self.bytes + 1).read_to_end(&mut text)? as u64;
        if self.bytes > MAX_BYTES {
            return Err(io::Error::other(format!(
                "the options files of one call may hold at most {} MiB",
                MAX_BYTES >> 20
            )));
        }
        if metadata.file_type().is_fifo() && text.is_empty() {
            return Err(io::Error::other("it is a pipe that nothing writes to"));
        }
        Ok(OptionsText { text, consumed: !metadata.is_file() })
    }
}
