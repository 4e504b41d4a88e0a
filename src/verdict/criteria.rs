use std::path::Path;

use super::Strictness;
use crate::journal::Record;
use crate::policy::{Policy, Settings};

/// What `verify` judges by.
pub struct Criteria<'a> {
    pub settings: &'a Settings,
    pub policy: &'a Policy,
    pub strictness: Strictness,
    /// The journal's calls that did not get the policy.
    pub exceptions: Vec<&'a Record>,
    /// Where relative paths start.
    pub directory: &'a Path,
}
