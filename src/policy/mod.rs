//! Settings, their layers, and the rules that give some files other targets.

mod choice;
mod file;
mod fit;
mod given;
mod key;
mod layers;
mod rule;
mod settings;
pub mod torch;
mod value;

pub use choice::{Choice, Mode, Policy, Sass};
pub use fit::{Misfit, check_targets, check_version};
pub use given::{Given, SettingError, Source};
pub use key::Key;
pub use layers::{Layers, Options};
pub use rule::{Glob, Rule, absolute};
pub use settings::{Settings, Switch, Threads};
