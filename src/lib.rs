//! The insides of the `nvcc-shim` program, as a library for its unit tests and fuzz targets. This is no public API.

#![doc(hidden)]

pub mod activate;
pub mod arch;
pub mod binary;
pub mod causes;
pub mod cli;
pub mod journal;
pub mod loader;
pub mod mend;
pub mod nvcc;
pub mod os;
pub mod plan;
pub mod schedule;
pub mod settings;
pub mod shim;
pub mod source;
pub mod store;
pub mod text;
pub mod toolkit;
pub mod verdict;
