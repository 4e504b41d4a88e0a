//! An installed shim: a sealed copy of the program inside a mirror of its toolkit.

mod activation;
mod directory;
mod mirror;
mod seal;
mod store;
mod writer;

pub use activation::{Activation, Format};
pub use directory::{InstallError, Installed, install, policy_header_option, self_contained};
pub use seal::{Identity, Seal, SealError};
pub use store::ensure_installed;
