//! One call of nvcc, read exactly as nvcc reads it.

mod invocation;
mod line;
mod options;
mod options_file;
mod reader;
mod request;
pub mod tokens;

pub use invocation::{Invocation, Origin, Phase};
pub use line::Edits;
pub use reader::{APPEND_FLAGS, PREPEND_FLAGS, ReadError, mentions_shim_option, read};
pub use request::{Request, Symbolic};
