//! One call of nvcc, read exactly as nvcc reads it.

mod arguments;
pub mod dependency_file;
mod invocation;
mod lto;
mod options;
mod options_file;
mod origin;
mod phase;
mod reader;
mod request;
pub mod tokens;

pub use arguments::Edits;
pub use invocation::{Invocation, is_probe_file};
pub use lto::Lto;
pub use origin::{APPEND_FLAGS, Origin, PREPEND_FLAGS};
pub use phase::Phase;
pub use reader::{ReadError, mentions_shim_option, read};
pub use request::{Request, Symbolic};
