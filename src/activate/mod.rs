//! An installed shim: a sealed copy of the program inside a mirror of its toolkit.

mod activation;
mod compiler;
mod directory;
mod error;
mod gpu_variables;
mod in_force;
mod installed;
mod library;
mod lookups;
mod mirror;
mod script;
mod seal;
mod store;
mod writer;

pub use activation::{Activation, Redirect, Usage};
pub use compiler::{Identity, SealedCompiler, ToolkitChanged};
pub use directory::{install, self_contained};
pub use error::InstallError;
pub use in_force::{InForce, InForceError, Purpose, Sealed};
pub use installed::{Installed, include_option};
pub use lookups::leading_elsewhere;
pub use script::ScriptFormat;
pub use seal::{Seal, SealError};
pub use store::{can_intercept, cuda_home_for_run, ensure_installed};
pub use writer::Access;
