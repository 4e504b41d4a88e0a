//! A file mapped into memory, with a cheaper way to read a few scattered bytes of it.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, SystemTime};

use memmap2::{Mmap, MmapOptions, UncheckedAdvice};

use crate::binary::error::Fault;
use crate::os::bus_errors;

/// A smaller file is read into memory, which costs less than to map it and take the page faults.
const MAP_FROM: u64 = 64 << 10;
/// Peeking pays from this size on. In a smaller file, the pages that one fault maps are soon used anyway.
const PEEK_FROM: usize = 8 << 20;
const RELEASE_PAGES_FROM: usize = 64 << 20;
/// One fault can map 2 MiB, so a walk over scattered headers maps hundreds of megabytes in a few milliseconds.
const BETWEEN_RELEASES: Duration = Duration::from_millis(1);

pub struct Mapped<'a> {
    file: &'a File,
    map: Mmap,
}

impl Mapped<'_> {
    /// Calls `read` on a file's bytes. Returns an error if the file changed in the meantime.
    pub fn with<T>(file: File, read: impl FnOnce(&[u8], Peek) -> Result<T, Fault>) -> Result<T, Fault> {
        let before = size_and_time(&file)?;
        let result = if before.0 < MAP_FROM {
            Self::with_copy(&file, before.0, read)
        } else {
            Self::with_map(&file, before.0, read)
        };
        if size_and_time(&file)? == before { result } else { Err(Fault::Changed) }
    }

    fn with_copy<T>(file: &File, size: u64, read: impl FnOnce(&[u8], Peek) -> Result<T, Fault>) -> Result<T, Fault> {
        let mut bytes = vec![0; size as usize];
        file.read_exact_at(&mut bytes, 0)?;
        read(&bytes, Peek::default())
    }

    fn with_map<T>(file: &File, size: u64, read: impl FnOnce(&[u8], Peek) -> Result<T, Fault>) -> Result<T, Fault> {
        bus_errors::install_handler();
        // SAFETY: the map is only read, as untrusted bytes, and the result is thrown away if the file has changed.
        let mapped = Mapped { map: unsafe { MmapOptions::new().len(size as usize).map(file) }?, file };
        let peek = if mapped.map.len() >= PEEK_FROM { Peek(Some(&mapped)) } else { Peek::default() };
        let is_unpacked_member = mapped.file.metadata()?.nlink() == 0;
        let result = if is_unpacked_member && mapped.map.len() >= RELEASE_PAGES_FROM {
            mapped.while_releasing_pages(|| read(&mapped.map, peek))
        } else {
            read(&mapped.map, peek)
        };
        if bus_errors::happened_in(&mapped.map) { Err(Fault::Changed) } else { result }
    }

    /// Runs `work`, and meanwhile keeps giving the mapped pages back. Otherwise they would count as this process's
    /// memory, which would then grow with the largest member of a package.
    fn while_releasing_pages<T>(&self, work: impl FnOnce() -> T) -> T {
        let (done, is_done) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let _ = thread::Builder::new().spawn_scoped(scope, move || self.release_pages_until(&is_done));
            let result = work();
            drop(done);
            result
        })
    }

    /// Gives the mapped pages back to the kernel at intervals, so that reading a large file keeps little of it
    /// resident.
    fn release_pages_until(&self, is_done: &mpsc::Receiver<()>) {
        while is_done.recv_timeout(BETWEEN_RELEASES) == Err(RecvTimeoutError::Timeout) {
            // SAFETY: the map is of a file and is only read, so a page comes back as it was.
            let _ = unsafe { self.map.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }
}

fn size_and_time(file: &File) -> io::Result<(u64, Option<SystemTime>)> {
    file.metadata().map(|metadata| (metadata.len(), metadata.modified().ok()))
}

/// Reads parts of a map without touching it. The headers of a large library each lie on a page of their own, and a
/// page fault, with the neighbours that it maps and later unmaps, costs more than a `pread`.
#[derive(Clone, Copy, Default)]
pub struct Peek<'a>(Option<&'a Mapped<'a>>);

impl Peek<'_> {
    /// Returns the first `most` bytes of `part`, or all of it if it is shorter.
    pub fn start_of<'p>(self, part: &'p [u8], most: usize) -> io::Result<Cow<'p, [u8]>> {
        let part = &part[..part.len().min(most)];
        let Some(mapped) = self.0.filter(|mapped| mapped.map.as_ptr_range().contains(&part.as_ptr())) else {
            return Ok(part.into());
        };
        let mut copy = vec![0; part.len()];
        mapped.file.read_exact_at(&mut copy, (part.as_ptr().addr() - mapped.map.as_ptr().addr()) as u64)?;
        Ok(copy.into())
    }
}
