//! The bytes of one image, decompressed no further than they are read.

use std::borrow::Cow;
use std::io::{self, Cursor, Read};

use super::bytes::slice;
use super::lz4::Lz4Stream;
use crate::binary::error::{Fault, corrupt};

pub const MAX_IMAGE: u64 = 1 << 30;
/// The most that one table of a cubin may take in memory.
const MAX_PIECE: u64 = 64 << 20;
/// A cubin's tables come first, but only its last bytes say where they are. Keeping its start saves unpacking it twice.
const KEPT_START: u64 = 1 << 20;
const MAX_RESTARTS: usize = 16;
/// An LZ4 image up to this size unpacks whole, which is faster.
const MAX_WHOLE: u64 = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Lz4,
    Zstd,
}

#[derive(Clone, Copy)]
pub struct Payload<'a> {
    stored: &'a [u8],
    pub compression: Compression,
    /// The size of all that `stored` unpacks to.
    unpacked: u64,
    /// Where this image lies in that. It is all of it, unless the entry is concatenated.
    start: u64,
    size: u64,
}

impl<'a> Payload<'a> {
    /// Describes an image that is stored without compression.
    pub fn plain(stored: &'a [u8]) -> Self {
        Self {
            stored,
            compression: Compression::None,
            unpacked: stored.len() as u64,
            start: 0,
            size: stored.len() as u64,
        }
    }

    /// Describes a compressed image, if it can unpack to the `size` that its header claims. `start` is its first bytes.
    pub fn compressed(stored: &'a [u8], start: &[u8], compression: Compression, size: u64) -> Result<Self, Fault> {
        if size > MAX_IMAGE {
            return Err(Fault::Limit(format!("an image claims to unpack to {size} bytes, over the limit of 1 GiB")));
        }
        let is_plausible = match compression {
            Compression::Zstd => zstd::zstd_safe::get_frame_content_size(start)
                .is_ok_and(|declared| declared.is_none_or(|declared| declared == size)),
            // No LZ4 byte yields more than 255.
            _ => size <= 255 * stored.len() as u64,
        };
        if is_plausible {
            Ok(Self { stored, compression, unpacked: size, start: 0, size })
        } else {
            Err(corrupt("an image does not unpack to the size that it claims"))
        }
    }

    /// Narrows a concatenated entry to the one image at `start`.
    pub fn part(self, start: u64, size: u64) -> Result<Self, Fault> {
        match start.checked_add(size) {
            Some(end) if end <= self.unpacked => Ok(Self { start, size, ..self }),
            _ => Err(corrupt("an image lies outside its concatenated entry")),
        }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    fn is_streamed(&self) -> bool {
        self.compression == Compression::Zstd || (self.compression == Compression::Lz4 && self.unpacked > MAX_WHOLE)
    }

    /// Returns a reader of the unpacked image, from its start.
    pub fn reader(&self) -> Result<Box<dyn Read + 'a>, Fault> {
        let mut decoder: Box<dyn Read> = match self.compression {
            _ if !self.is_streamed() => return Ok(Box::new(Cursor::new(self.whole()?))),
            Compression::Zstd => Box::new(zstd::Decoder::with_buffer(self.stored)?.single_frame()),
            _ => Box::new(Lz4Stream::new(self.stored)),
        };
        skip(&mut decoder, self.start)?;
        Ok(Box::new(decoder.take(self.size)))
    }

    /// Prepares the image for reading in pieces. Of an image that is unpacked as a stream, only the start is kept in
    /// memory.
    pub fn open(self) -> Result<Opened<'a>, Fault> {
        if !self.is_streamed() {
            return Ok(Opened { payload: self, start: self.whole()?, stream: None, restarts: 0 });
        }
        let mut reader = self.reader()?;
        let start = take(&mut reader, self.size.min(KEPT_START))?;
        Ok(Opened { payload: self, stream: Some((reader, start.len() as u64)), start: start.into(), restarts: 0 })
    }

    /// Returns the whole image, which is either uncompressed or small LZ4.
    fn whole(&self) -> Result<Cow<'a, [u8]>, Fault> {
        if self.compression == Compression::None {
            return slice(self.stored, self.start, self.size).map(Cow::from);
        }
        let mut bytes = vec![0; self.unpacked as usize];
        if lz4_flex::block::decompress_into(self.stored, &mut bytes).map_err(corrupt)? != bytes.len() {
            return Err(corrupt("an image does not unpack to the size that it claims"));
        }
        bytes.truncate((self.start + self.size) as usize);
        bytes.drain(..self.start as usize);
        Ok(bytes.into())
    }
}

/// An image that can be read at any offset. Seeking backwards, other than into its kept start, unpacks it again.
pub struct Opened<'a> {
    payload: Payload<'a>,
    start: Cow<'a, [u8]>,
    /// The decoder, and how far it has come.
    stream: Option<(Box<dyn Read + 'a>, u64)>,
    restarts: usize,
}

impl Opened<'_> {
    pub fn size(&self) -> u64 {
        self.payload.size
    }

    /// Returns `length` bytes of the unpacked image. To go backwards in a stream, it must unpack from the start again.
    pub fn piece(&mut self, offset: u64, length: u64) -> Result<Vec<u8>, Fault> {
        if offset.checked_add(length).is_none_or(|end| end > self.size()) {
            return Err(corrupt("a cubin points past its own end"));
        }
        if length > MAX_PIECE {
            return Err(Fault::Limit("a table in a cubin is over the limit of 64 MiB".into()));
        }
        if let Ok(bytes) = slice(&self.start, offset, length) {
            return Ok(bytes.to_vec());
        }
        let (mut reader, position) = match self.stream.take().filter(|&(_, position)| position <= offset) {
            Some(stream) => stream,
            None if self.restarts == MAX_RESTARTS => return Err(corrupt("the sections of a cubin overlap")),
            None => {
                self.restarts += 1;
                (self.payload.reader()?, 0)
            }
        };
        skip(&mut reader, offset - position)?;
        let bytes = take(&mut reader, length)?;
        self.stream = Some((reader, offset + length));
        Ok(bytes)
    }
}

fn skip(reader: &mut impl Read, count: u64) -> Result<(), Fault> {
    let mut limited = io::BufReader::with_capacity(count.min(128 << 10) as usize, reader.take(count));
    let skipped = io::copy(&mut limited, &mut io::sink()).map_err(corrupt)?;
    if skipped == count { Ok(()) } else { Err(corrupt("an image ends early")) }
}

fn take(reader: &mut impl Read, count: u64) -> Result<Vec<u8>, Fault> {
    let mut bytes = vec![0; count as usize];
    reader.read_exact(&mut bytes).map_err(corrupt)?;
    Ok(bytes)
}
