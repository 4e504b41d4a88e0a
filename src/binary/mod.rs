//! Reading programs, libraries, archives and packages into units of device code. No toolkit is needed.
//!
//! The folders go from the outside in. `files` finds the binaries, `host` finds the containers in one, `fatbin` finds the
//! images in a container, and `device` reads an image. All use `input` for bytes, and return the types of `model`.

mod device;
mod error;
mod fatbin;
mod files;
mod host;
mod input;
mod model;

pub use device::sass::shows_bodies;
pub use error::BinaryError;
pub use files::binary::read_bytes;
pub use files::package::{Reached, read, read_each};
pub use files::walk::files_under;
pub use host::dynamic::{read_dynamic, read_dynamic_file};
pub use host::size::fatbin_bytes;
pub use host::symbols::linked_name;
pub use input::lz4;
pub use model::body::Body;
pub use model::code::{Code, Kernel, demangled, is_library_symbol, template_name, unqualified_name};
pub use model::depth::Depth;
pub use model::dynamic::{Dynamic, Import, LoadRole, SearchPath};
pub use model::location::{Found, Location, PlaceInImage};
pub use model::unit::{Binary, Digest, Form, ImageEntry, Role, StoredImage, Unit};
