//! The patterns of rules and of `--ignore`, and the paths that they are matched against.

use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use crate::os::path_bytes;
use crate::text::joined;

/// A pattern for paths. One that does not start with `/` may match from any directory down.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Glob(String);

#[derive(Debug, thiserror::Error)]
#[error("'{pattern}' is not a glob: {cause}; write one such as **/hopper/*.cu")]
pub struct BadGlob {
    pattern: String,
    cause: String,
}

impl FromStr for Glob {
    type Err = BadGlob;

    fn from_str(text: &str) -> Result<Self, BadGlob> {
        let pattern = text.trim_start_matches("./").trim_end_matches('/');
        if pattern.is_empty() || pattern.starts_with('!') {
            return Err(BadGlob { pattern: text.into(), cause: "it is empty or negated".into() });
        }
        fast_glob::validate(pattern).map_err(|error| BadGlob { pattern: text.into(), cause: error.to_string() })?;
        let anchor = if pattern.starts_with('/') || pattern.starts_with("**/") { "" } else { "**/" };
        let below = if text.ends_with('/') { "/**" } else { "" };
        Ok(Self(format!("{anchor}{pattern}{below}")))
    }
}

impl Glob {
    /// Returns a pattern that matches one path from the journal. In such a path, U+FFFD stands for a byte that is not UTF-8.
    pub fn escape(path: &str) -> String {
        let mut pattern = String::new();
        for character in path.chars() {
            match character {
                '*' | '?' | '[' | ']' | '{' | '}' | '!' | '\\' => pattern.extend(['\\', character]),
                char::REPLACEMENT_CHARACTER => pattern.push_str("[! -~]"),
                _ => pattern.push(character),
            }
        }
        pattern
    }

    /// Returns a suggestion if the pattern is valid but looks like a mistake.
    pub fn likely_meant(&self) -> Option<String> {
        let pattern = self.0.strip_prefix("**/").unwrap_or(&self.0);
        if pattern.contains(',') && !pattern.contains('{') {
            return Some(joined(pattern.split(',').map(|item| format!("\"{}\"", item.trim())), ", "));
        }
        if let Some((before, after)) = pattern.split_once("**.") {
            return Some(format!("\"{before}**/*.{after}\""));
        }
        let could_be_directory = !self.name_part().contains(['.', '*', '?', '[', '{']);
        if could_be_directory { Some(format!("\"{pattern}/**\", if that is a directory")) } else { None }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn matches(&self, path: &Path) -> bool {
        fast_glob::glob_match(&self.0, path_bytes(path))
    }

    /// Returns true if the pattern names no directory.
    pub fn is_name_only(&self) -> bool {
        self.0.strip_prefix("**/") == Some(self.name_part())
    }

    fn name_part(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }
}

/// Joins `path` to `directory`, and resolves `.` and `..` without following links.
pub fn absolute(directory: &Path, path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in directory.join(path).components() {
        match component {
            Component::ParentDir => drop(result.pop()),
            other => result.push(other),
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_likely_slip_gets_its_spelling() {
        for (pattern, meant) in [
            ("hopper", Some(r#""hopper/**", if that is a directory"#)),
            ("src/**.cu", Some(r#""src/**/*.cu""#)),
            ("a.cu, b.cu", Some(r#""a.cu", "b.cu""#)),
            ("{a,b}.cu", None),
            ("hopper/", None),
        ] {
            assert_eq!(pattern.parse::<Glob>().unwrap().likely_meant().as_deref(), meant, "{pattern}");
        }
    }

    #[test]
    fn a_relative_pattern_matches_from_any_directory() {
        let path = absolute(Path::new("/src/build"), Path::new("../hopper/./k[1].cu"));
        let matches = |pattern: &str| pattern.parse::<Glob>().unwrap().matches(&path);
        for pattern in
            ["**/hopper/*.cu", "hopper/*.cu", "./hopper/", "*.cu", "/src/**", &Glob::escape("hopper/k[1].cu")]
        {
            assert!(matches(pattern), "{pattern}");
        }
        for pattern in ["opper/*.cu", "/hopper/*.cu", "src/*.cu", "build/**"] {
            assert!(!matches(pattern), "{pattern}");
        }
    }
}
