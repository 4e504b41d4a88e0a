//! The one kind of lock. It ends with the last process that has its file open, so a kill leaves none behind.
//!
//! A file has any number of slots, each of which is locked on its own. Some cluster file systems have no locks, and every
//! caller says what it does then.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

pub struct LockFile(File);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    Shared,
    Exclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockState {
    /// Nobody else is in the way. If the lock was asked for, it is now held.
    Free,
    Busy,
    /// The file system has no locks, so nothing is known.
    Unsupported,
}

impl LockFile {
    /// The slot of a file that is locked as a whole.
    pub const WHOLE: u32 = 0;

    /// Makes the file if need be.
    pub fn create(path: &Path) -> io::Result<Self> {
        Self::above_standard_streams(File::options().read(true).append(true).create(true).mode(0o644).open(path)?)
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        Self::above_standard_streams(File::options().read(true).append(true).open(path)?)
    }

    /// A copy has a descriptor above 2, so it cannot take the place of a closed standard stream.
    fn above_standard_streams(file: File) -> io::Result<Self> {
        file.try_clone().map(Self)
    }

    pub fn file(&self) -> &File {
        &self.0
    }

    pub fn try_lock(&self, slot: u32, sharing: Sharing) -> LockState {
        state_after(fcntl(&self.0, FcntlArg::F_OFD_SETLK(&request(slot, sharing.lock_type()))))
    }

    /// Waits for the lock, and calls `before_waiting` if it is not free at once. It never returns `Busy`.
    pub fn lock(&self, slot: u32, sharing: Sharing, before_waiting: impl FnOnce()) -> LockState {
        let mut state = self.try_lock(slot, sharing);
        if state == LockState::Busy {
            before_waiting();
        }
        while state == LockState::Busy {
            state = state_after(fcntl(&self.0, FcntlArg::F_OFD_SETLKW(&request(slot, sharing.lock_type()))));
        }
        state
    }

    pub fn unlock(&self, slot: u32) {
        let _ = fcntl(&self.0, FcntlArg::F_OFD_SETLK(&request(slot, libc::F_UNLCK)));
    }

    /// Says whether anyone else holds the slot. It takes no lock, so it cannot get in another's way.
    pub fn state(&self, slot: u32) -> LockState {
        let mut holder = request(slot, libc::F_WRLCK);
        match fcntl(&self.0, FcntlArg::F_OFD_GETLK(&mut holder)) {
            Ok(_) if i32::from(holder.l_type) == libc::F_UNLCK => LockState::Free,
            Ok(_) => LockState::Busy,
            Err(_) => LockState::Unsupported,
        }
    }
}

impl Sharing {
    fn lock_type(self) -> i32 {
        match self {
            Self::Shared => libc::F_RDLCK,
            Self::Exclusive => libc::F_WRLCK,
        }
    }
}

/// A slot is one byte of the file.
fn request(slot: u32, lock_type: i32) -> libc::flock {
    libc::flock { l_type: lock_type as _, l_whence: libc::SEEK_SET as _, l_start: slot.into(), l_len: 1, l_pid: 0 }
}

fn state_after(locking: nix::Result<i32>) -> LockState {
    match locking {
        Ok(_) => LockState::Free,
        Err(Errno::EAGAIN | Errno::EACCES | Errno::EINTR) => LockState::Busy,
        Err(_) => LockState::Unsupported,
    }
}
