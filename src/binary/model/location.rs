use std::fmt;
use std::path::PathBuf;

use crate::text::shown_path;

/// A file, or a file inside packages.
#[derive(Clone, Debug, Default)]
pub struct Location {
    pub path: PathBuf,
    /// The names inside nested packages, the outermost first.
    pub members: Vec<String>,
}

impl Location {
    /// Returns the path that patterns are matched against. Each package counts as a directory.
    pub fn as_path(&self) -> PathBuf {
        self.members.iter().fold(self.path.clone(), |path, member| path.join(member.trim_start_matches('/')))
    }
}

impl From<PathBuf> for Location {
    fn from(path: PathBuf) -> Self {
        Self { path, members: Vec::new() }
    }
}

/// Writes `package.whl(lib.so)`.
impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&shown_path(&self.path))?;
        self.members.iter().try_for_each(|member| write!(formatter, "({member})"))
    }
}

/// The caller's result for one binary.
pub struct Found<T> {
    pub value: T,
    /// Empty unless it lies in container images, several of which may share it.
    pub places: Vec<PlaceInImage>,
}

#[derive(Clone, Debug)]
pub struct PlaceInImage {
    /// The archive, and below it the image's name if it holds several.
    pub image: PathBuf,
    pub path: PathBuf,
}

impl<T> Found<T> {
    pub fn outside_images(value: T) -> Self {
        Self { value, places: Vec::new() }
    }
}
