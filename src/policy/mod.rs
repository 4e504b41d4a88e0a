//! Settings, their layers, and the rules that give some files other targets.

mod choice;
mod file;
mod fit;
mod layers;
mod rule;
mod settings;

pub use choice::{Choice, Mode, Policy, Sass};
pub use fit::{Misfit, check_targets, check_version};
pub use layers::{Given, Key, Layers, RUN_TARGETS_VARIABLE, SettingError, Source};
pub use rule::{Glob, Rule, absolute};
pub use settings::Settings;
