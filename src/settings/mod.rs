//! Settings, their layers, and the rules that give some files other targets.

mod choice;
mod file;
mod fit;
mod given;
mod glob;
mod key;
mod layers;
mod pytorch;
mod rule;
pub mod torch;
mod value;
mod values;

pub use choice::{Choice, Mode, Policy, Sass};
pub use fit::{Misfit, check_targets, check_version};
pub use given::{GivenSetting, SettingError, SettingOrigin};
pub use glob::{Glob, absolute};
pub use key::Key;
pub use layers::{Layers, Options};
pub use pytorch::PyTorch;
pub use rule::Rule;
pub use values::{Settings, Switch, Threads, VersionPin};
