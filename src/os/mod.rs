//! The process as the kernel hands it over: words as bytes, the environment, standard error and `execve`.

pub mod bus_errors;
pub mod descendants;
pub mod descriptors;
mod environment;
mod exec;
mod files;
mod group_signal_probe;
pub mod held;
pub mod janitor;
pub mod log;
pub mod memory;
mod messages;
pub mod preload;
pub mod processes;
pub mod signals;
pub mod supervise;
pub mod usage;
pub mod variables;
mod words;

pub use environment::Environment;
pub use exec::{ExecError, exec};
pub use files::{list_directory, size_on_disk};
pub use messages::{say, warn};
pub use words::{Bytes, Word, as_path, colon_list, os_word, path_bytes, word};
