//! Unpacking a stream, within limits.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};

use super::format::Codec;
use crate::binary::error::{Fault, corrupt};

const MAX_MEMBER: u64 = 8 << 30;
/// A stream larger than `ALWAYS_UNPACKED` is refused if it packs better than this. It is then padding, and not a library.
const MAX_RATIO: u64 = 100;
const ALWAYS_UNPACKED: u64 = 64 << 20;
/// The window of `zstd --long=31`. Memory is taken only as the window fills.
const LONGEST_ZSTD_WINDOW: u32 = 31;
const MAX_DICTIONARY: u64 = 256 << 20;

/// Returns a reader that decompresses `input`, within the limits on its window.
pub fn decoder<'a>(input: &'a mut dyn Read, codec: Codec) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match codec {
        Codec::Gzip => Box::new(flate2::read::MultiGzDecoder::new(input)),
        Codec::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(input)),
        Codec::Zstd => {
            let mut decoder = zstd::Decoder::new(input)?;
            decoder.window_log_max(LONGEST_ZSTD_WINDOW)?;
            Box::new(decoder)
        }
        Codec::Xz => {
            let stream = liblzma::stream::Stream::new_stream_decoder(MAX_DICTIONARY, liblzma::stream::CONCATENATED)?;
            Box::new(liblzma::read::XzDecoder::new_stream(input, stream))
        }
    })
}

/// Copies a stream into a temporary file.
pub fn spooled(input: &mut dyn Read) -> Result<File, Fault> {
    let mut file = tempfile::tempfile()?;
    let mut writer = BufWriter::with_capacity(1 << 20, &file);
    io::copy(&mut Bounded { input, left: MAX_MEMBER }, &mut writer).and_then(|_| writer.flush()).map_err(unpacking)?;
    drop(writer);
    file.rewind()?;
    Ok(file)
}

pub fn limit_for(packed: u64) -> u64 {
    packed.saturating_mul(MAX_RATIO).max(ALWAYS_UNPACKED)
}

/// A reader that fails once it has returned a number of bytes.
pub struct Bounded<R> {
    input: R,
    left: u64,
}

impl<R> Bounded<R> {
    pub fn new(input: R, most: u64) -> Self {
        Self { input, left: most }
    }
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(output)?;
        self.left = self.left.checked_sub(count as u64).ok_or(io::ErrorKind::QuotaExceeded)?;
        Ok(count)
    }
}

/// Explains an error that came up while unpacking.
pub fn unpacking(cause: io::Error) -> Fault {
    if cause.raw_os_error().is_some() {
        io::Error::other(format!("unpacking it under TMPDIR: {cause}")).into()
    } else if cause.kind() == io::ErrorKind::QuotaExceeded {
        Fault::Limit(format!("it unpacks to more than the limit of 8 GiB or of {MAX_RATIO} times its size"))
    } else if cause.kind() == io::ErrorKind::Unsupported {
        Fault::Unsupported(format!("its way of packing ({cause})"))
    } else if cause.get_ref().and_then(|inner| inner.downcast_ref()) == Some(&liblzma::stream::Error::MemLimit) {
        Fault::Unsupported("an xz dictionary of over 256 MiB".into())
    } else {
        corrupt(cause)
    }
}
