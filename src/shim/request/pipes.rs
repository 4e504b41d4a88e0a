//! nvcc reads a source once for each target, and a pipe gives its text only once.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileTypeExt;

use super::{Call, ShimError};
use crate::os::as_path;
use crate::os::held::memory_file;
use crate::text::shown;

/// Replaces each source such as `<(cat k.cu)` by a copy in memory, under the same name.
pub fn make_pipes_rereadable(call: &Call) -> Result<(), ShimError> {
    if call.policy.is_none() {
        return Ok(());
    }
    for &source in &call.invocation.sources {
        if as_path(source).metadata().is_ok_and(|file| file.file_type().is_fifo()) {
            let number = descriptor_of(source).ok_or_else(|| ShimError::Pipe(shown(source)))?;
            let mut copy = memory_file()?;
            io::copy(&mut File::open(as_path(source))?, &mut copy)?;
            // SAFETY: the descriptor was inherited, so nothing in this program owns it.
            nix::errno::Errno::result(unsafe { nix::libc::dup2(copy.as_raw_fd(), number) }).map_err(io::Error::from)?;
        }
    }
    Ok(())
}

fn descriptor_of(path: &[u8]) -> Option<i32> {
    match str::from_utf8(path).ok()? {
        "/dev/stdin" => Some(0),
        path => path.strip_prefix("/dev/fd/").or(path.strip_prefix("/proc/self/fd/"))?.parse().ok(),
    }
}
