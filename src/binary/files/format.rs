//! What a file is, by its first bytes and its name.

use std::path::Path;

use object::archive::{MAGIC as ARCHIVE, THIN_MAGIC as THIN_ARCHIVE};

use crate::binary::device::cubin;
use crate::binary::fatbin::headers;
use crate::binary::input::bytes::record;

/// So many bytes at the start of a file hold every magic number.
pub const HEAD: usize = 512;
const TAR_MAGIC: usize = 257;
const SIF_MAGIC: usize = 32;
/// Where a Windows program says at which offset its real header starts.
const PE_OFFSET: u64 = 0x3c;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    Binary(Layout),
    /// A wheel or a `.conda` package. Unlike other archives, it is read even if the user did not name it.
    Package,
    Zip,
    Tar,
    Deb,
    Compressed(Codec),
    Apptainer,
    /// A container that this program does not open.
    Foreign(&'static str),
    /// The file is not what its extension says, and may be anything, such as `Dockerfile.conda`.
    Unlike(&'static str),
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Host,
    Bitcode,
    Archive,
    Fatbin,
    Cubin,
    Ptx,
    /// Its extension promises device code, and its first bytes are something else.
    Misnamed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

pub fn has_extension(name: &Path, known: &[&str]) -> bool {
    name.extension().is_some_and(|extension| known.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

impl FileFormat {
    /// Tells a file's format from its first bytes, and from its extension where those do not settle it.
    pub fn of(head: &[u8], name: &Path) -> Self {
        match head {
            [b'P', b'K', ..] if has_extension(name, &["whl", "conda"]) => Self::Package,
            _ if has_extension(name, &["whl", "conda"]) => Self::Unlike("a package"),
            _ if cubin::is_cubin(head) => Self::Binary(Layout::Cubin),
            [0x7f, b'E', b'L', b'F', ..] => Self::Binary(Layout::Host),
            _ if head.starts_with(b"!<arch>\ndebian-binary") => Self::Deb,
            _ if head.starts_with(&ARCHIVE) || head.starts_with(&THIN_ARCHIVE) => Self::Binary(Layout::Archive),
            _ if head.starts_with(&headers::MAGIC[..4]) => Self::Binary(Layout::Fatbin),
            _ if head.get(TAR_MAGIC..).is_some_and(|rest| rest.starts_with(b"ustar")) => Self::Tar,
            [b'M', b'Z', ..] if is_pe(head) || has_extension(name, &["dll", "pyd", "exe"]) => {
                Self::Binary(Layout::Host)
            }
            // COFF has no magic number, only a machine: x86-64, Arm, or that of /bigobj.
            [0x64, 0x86 | 0xaa, ..] | [0, 0, 0xff, 0xff, 2, ..] if has_extension(name, &["obj", "o"]) => {
                Self::Binary(Layout::Host)
            }
            [b'B', b'C', 0xc0, 0xde, ..] if has_extension(name, &["obj", "o"]) => Self::Binary(Layout::Bitcode),
            // NumPy's and PyTorch's data.
            [b'P', b'K', 3, 4, ..] if has_extension(name, &["npz", "pt", "pth"]) => Self::Other,
            [b'P', b'K', 3, 4, ..] => Self::Zip,
            [0x1f, 0x8b, 8, ..] => Self::Compressed(Codec::Gzip),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Self::Compressed(Codec::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Compressed(Codec::Xz),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Compressed(Codec::Zstd),
            [0xed, 0xab, 0xee, 0xdb, ..] => Self::Foreign("an RPM package"),
            [b'7', b'z', 0xbc, 0xaf, ..] => Self::Foreign("a 7z archive"),
            [b'R', b'a', b'r', b'!', ..] => Self::Foreign("a RAR archive"),
            [b'h', b's', b'q', b's', ..] => Self::Foreign("a SquashFS image"),
            [0x04, 0x22, 0x4d, 0x18, ..] => Self::Foreign("an LZ4 file"),
            _ if is_apptainer(head) || has_extension(name, &["sif", "simg"]) => Self::Apptainer,
            _ if has_extension(name, &["cab", "msi", "iso", "cpio", "lz", "lzma"]) => {
                Self::Foreign("an archive or image")
            }
            _ if has_extension(name, &["tar"]) => Self::Tar,
            _ if has_extension(name, &["ptx"]) => Self::Binary(Layout::Ptx),
            _ if has_extension(name, &["cubin", "fatbin"]) => Self::Binary(Layout::Misnamed),
            _ => Self::Other,
        }
    }
}

/// Returns true for both of Apptainer's formats. Each starts with a `#!` line.
fn is_apptainer(head: &[u8]) -> bool {
    head.starts_with(b"#!/usr/bin/env run-singularity")
        || head.get(SIF_MAGIC..).is_some_and(|rest| rest.starts_with(b"SIF_MAGIC"))
}

fn is_pe(head: &[u8]) -> bool {
    let offset = record::<zerocopy::little_endian::U32>(head, PE_OFFSET);
    offset.and_then(|offset| record::<[u8; 4]>(head, offset.get().into())).is_ok_and(|magic| magic == *b"PE\0\0")
}
