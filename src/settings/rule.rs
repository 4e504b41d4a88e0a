use std::path::Path;

use super::{Choice, Glob};

/// A `[[rule]]`: some files, and what they get in place of the general settings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rule {
    pub files: Vec<Glob>,
    pub choice: Choice,
}

impl Rule {
    pub fn matches(&self, path: &Path) -> bool {
        self.files.iter().any(|glob| glob.matches(path))
    }
}
