//! A file mapped into memory, with a cheaper way to read a few scattered bytes of it.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use memmap2::Mmap;

/// Below this size the pages that one fault maps are soon used anyway.
const SPARSE_FROM: usize = 8 << 20;

pub struct Mapped {
    file: File,
    map: Mmap,
}

impl Mapped {
    pub fn new(file: File) -> io::Result<Self> {
        // SAFETY: the map is only read. As for a linker, the files must not be rewritten while they are being judged.
        Ok(Self { map: unsafe { Mmap::map(&file) }?, file })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.map
    }

    pub fn peek(&self) -> Peek<'_> {
        Peek(Some(self).filter(|mapped| mapped.map.len() >= SPARSE_FROM))
    }
}

/// Reads parts of a map without touching it. The headers of a large library each lie on a page of their own, and a
/// page fault, with the neighbours that it maps and later unmaps, costs more than a `pread`.
#[derive(Clone, Copy, Default)]
pub struct Peek<'a>(Option<&'a Mapped>);

impl Peek<'_> {
    /// The first `most` bytes of `part`, or all if it is shorter.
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
