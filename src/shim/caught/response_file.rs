//! The `@file` arguments in which GCC and CMake hand a long command line to the linker.

use std::io::{self, Write};
use std::os::fd::IntoRawFd;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};

use crate::os::held::memory_file;
use crate::os::{Word, as_path, word};

/// Returns the words in the file that `argument` names, or `None` if it is no `@file` that can be read.
pub fn read(argument: Word) -> Option<Vec<Word>> {
    let path = as_path(argument.to_bytes().strip_prefix(b"@")?);
    // Reading a pipe would take its words from the linker.
    if !path.is_file() {
        return None;
    }
    let words = shlex::bytes::split(&std::fs::read(path).ok()?)?;
    Some(words.into_iter().map(word).collect())
}

/// Writes `words` to a file in memory that the next program inherits. Returns the argument that names it.
pub fn in_memory(words: &[Word]) -> io::Result<Word> {
    let mut text = Vec::new();
    for word in words {
        text.push(b'"');
        for &byte in word.to_bytes() {
            if byte == b'"' || byte == b'\\' {
                text.push(b'\\');
            }
            text.push(byte);
        }
        text.extend(b"\"\n");
    }
    let mut file = memory_file()?;
    file.write_all(&text)?;
    fcntl(&file, FcntlArg::F_SETFD(FdFlag::empty()))?;
    Ok(word(format!("@/proc/self/fd/{}", file.into_raw_fd())))
}
