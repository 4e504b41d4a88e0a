//! Descriptors that this process holds only because its child was to inherit them.

use std::fs::{self, File};
use std::os::fd::AsRawFd;

use nix::libc;

/// Replaces each inherited descriptor with `/dev/null`, because the reader of a pipe waits until every writer has closed it.
/// Standard error is kept for the summary, and a terminal for job control.
pub fn let_go_of_inherited() {
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let numbers: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    let Ok(null) = File::options().read(true).write(true).open("/dev/null") else { return };
    for number in numbers.into_iter().filter(|&number| number != libc::STDERR_FILENO) {
        // SAFETY: this program's own descriptors are all close-on-exec, so none of them is replaced.
        unsafe {
            if libc::fcntl(number, libc::F_GETFD) == 0 && libc::isatty(number) == 0 {
                libc::dup2(null.as_raw_fd(), number);
            }
        }
    }
}
