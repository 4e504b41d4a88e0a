use std::path::Path;

use super::{Recorded, Strictness};
use crate::settings::{Policy, Settings};

/// What `verify` judges by.
pub struct Criteria<'a> {
    pub settings: &'a Settings,
    pub policy: &'a Policy,
    pub strictness: Strictness,
    pub recorded: &'a Recorded,
    /// Where relative paths start.
    pub directory: &'a Path,
}
