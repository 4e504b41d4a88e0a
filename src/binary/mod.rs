//! ELF files, archives, wheels and fatbins, read into units of device code. No toolkit is needed.

mod bytes;
mod container;
mod cubin;
mod error;
mod fatbin;
mod file;
mod host;
mod lz4;
mod mapped;
mod payload;
mod ptx;
mod unit;
mod walk;
mod wheel;

pub use error::BinaryError;
pub use file::{Reading, read, read_bytes};
pub use unit::{Binary, Form, Role, Stored, Unit};
pub use walk::files_under;

/// How much is decompressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Only the small images that tell a stub from code, or that alone know their toolkit.
    Headers,
    /// Every cubin, in parallel, for its kernels and its virtual architecture.
    Kernels,
}
