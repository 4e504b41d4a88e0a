//! What the user asked for, from every layer: options, variables, files and the seal of an installed shim.

mod choice;
mod file;
mod fit;
mod found;
mod given;
mod glob;
mod in_force;
mod installed;
mod key;
mod layers;
mod rule;
mod seal;
mod sealed_compiler;
pub mod torch;
mod value;
mod values;

pub use choice::{Choice, Mode, Policy, Sass};
pub use fit::{Misfit, check_targets, check_version};
pub use given::{GivenSetting, SettingError, SettingOrigin};
pub use glob::{Glob, absolute};
pub use in_force::{InForce, InForceError, Purpose, Sealed};
pub use installed::{Installed, OpenError};
pub use key::Key;
pub use layers::{Layers, Options};
pub use rule::Rule;
pub use seal::{Seal, SealError, setting_entries, supplement_entries};
pub use sealed_compiler::{Identity, SealedCompiler, ToolkitChanged};
pub use values::{Settings, Switch, Threads};
