//! Putting the shim in front of a build: shim directories, the preloaded library and the variables.

mod activation;
mod directory;
mod error;
mod for_run;
mod gpu_variables;
mod library;
mod script;

pub use activation::{Activation, Redirect, Usage};
pub use directory::{include_option, install, self_contained};
pub use error::InstallError;
pub use for_run::{can_intercept, cuda_home_for_run, ensure_installed};
pub use script::ScriptFormat;
