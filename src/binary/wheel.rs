//! The binaries in a wheel. Each is unpacked to a temporary file and mapped, so memory does not grow with it.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;

use zip::ZipArchive;

use super::error::{Fault, corrupt};
use super::file::{HEAD, Reading, is_binary, read_file};
use super::{Binary, Depth};
use crate::os::shown;

const MAX_MEMBER: u64 = 8 << 30;
/// Past `ALWAYS_UNPACKED`, a member that packs better than this is padding and not a library.
const MAX_RATIO: u64 = 100;
const ALWAYS_UNPACKED: u64 = 64 << 20;

/// Each binary with its name in the wheel. A fault of the wheel itself has no name.
pub fn read(path: &Path, depth: Depth) -> Vec<(Option<String>, Result<Binary, Fault>)> {
    let mut wheel = match File::open(path)
        .map_err(Fault::from)
        .and_then(|file| ZipArchive::new(BufReader::new(file)).map_err(corrupt))
    {
        Ok(wheel) => wheel,
        Err(fault) => return vec![(None, Err(fault))],
    };
    let mut binaries = Vec::new();
    for index in 0..wheel.len() {
        match wheel.by_index(index) {
            Ok(mut member) => {
                let (name, sizes) = (shown(member.name_raw()), (member.compressed_size(), member.size()));
                binaries.extend(
                    read_member(&mut member, &name, sizes, depth).transpose().map(|result| (Some(name), result)),
                );
            }
            Err(error) => binaries.push((None, Err(corrupt(error)))),
        }
    }
    binaries
}

fn read_member(
    member: &mut impl Read,
    name: &str,
    (packed, size): (u64, u64),
    depth: Depth,
) -> Result<Option<Binary>, Fault> {
    let mut head = Vec::new();
    member.take(HEAD as u64).read_to_end(&mut head).map_err(corrupt)?;
    if name.ends_with('/') || !is_binary(&head, name.as_ref()) {
        return Ok(None);
    }
    if head.starts_with(&object::archive::THIN_MAGIC) {
        return Err(corrupt("it is a thin archive, whose members lie outside it"));
    }
    if size > MAX_MEMBER || (size > ALWAYS_UNPACKED && size / MAX_RATIO > packed) {
        return Err(Fault::Limit(format!(
            "it unpacks from {packed} to {size} bytes, over the limit of 8 GiB or of {MAX_RATIO} times its size"
        )));
    }
    let file = tempfile::tempfile()?;
    let mut writer = BufWriter::with_capacity(1 << 20, &file);
    // Asking for one byte more reaches the end, where the checksum is compared.
    let unpacked =
        io::copy(&mut head.chain(member).take(size + 1), &mut writer).and_then(|count| writer.flush().map(|()| count));
    match unpacked {
        Ok(count) if count == size => read_file(file.try_clone()?, name.as_ref(), Reading::new(depth)),
        Ok(_) => Err(corrupt("it does not unpack to the size that it claims")),
        Err(cause) if cause.raw_os_error().is_some() => {
            Err(io::Error::other(format!("unpacking it under TMPDIR: {cause}")).into())
        }
        Err(cause) => Err(corrupt(cause)),
    }
}
