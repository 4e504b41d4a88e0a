//! How one copy of this program recognises another, of any version and under any name.

use std::fs::File;
use std::io::Read;
use std::path::Path;

#[repr(C, align(4))]
struct ElfNote {
    name_size: u32,
    descriptor_size: u32,
    kind: u32,
    name: [u8; 20],
}

const NAME: [u8; 20] = *b"nvcc-shim program\0\0\0";

/// Linkers put notes right behind the program headers, and `strip` keeps them, so one short read finds this.
#[used]
#[unsafe(link_section = ".note.nvcc-shim")]
static NOTE: ElfNote = ElfNote { name_size: 18, descriptor_size: 0, kind: 1, name: NAME };

/// Returns true if the file is any copy of this program, which has a mark near its start.
pub fn is_shim(path: &Path) -> bool {
    let mut head = [0; 2048];
    File::open(path).and_then(|mut file| file.read(&mut head)).is_ok()
        && head.starts_with(b"\x7fELF")
        && (0..head.len()).step_by(4).any(|offset| head[offset..].starts_with(&NAME))
}
