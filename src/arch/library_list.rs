//! The `libraries` setting.

use std::fmt;
use std::str::FromStr;

use super::libraries::{STANDARD, STATIC};
use super::{LIBRARIES, Library, LibraryGroup, Version};
use crate::text::joined;

const NONE: &str = "none";

/// The value of `libraries`: names of libraries and of groups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LibraryList(Vec<&'static str>);

impl Default for LibraryList {
    fn default() -> Self {
        Self(vec![STANDARD])
    }
}

impl LibraryList {
    pub const NONE: Self = Self(Vec::new());

    pub fn is_none(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns what the list names, what that needs, and the essential parts, as far as a toolkit has them.
    pub fn for_toolkit(&self, toolkit: Version) -> Vec<&'static Library> {
        let mut items = self.0.clone();
        let mut next = 0;
        while let Some(&item) = items.get(next) {
            items.extend(LIBRARIES.iter().filter(|library| library.answers_to(item)).flat_map(|library| library.needs));
            next += 1;
        }
        let is_wanted = |library: &Library| {
            library.group == LibraryGroup::Essential || items.iter().any(|item| library.answers_to(item))
        };
        LIBRARIES.iter().filter(|library| library.since <= toolkit && is_wanted(library)).collect()
    }
}

impl FromStr for LibraryList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = [STANDARD, STATIC, NONE].into_iter().chain(LIBRARIES.iter().map(|library| library.name));
        let mut items = Vec::new();
        for written in text.split([',', ';', ' ', '\t', '\r', '\n']).filter(|item| !item.is_empty()) {
            // People also write the name of the file, of the package, or what follows `-l`.
            let lower = written.to_lowercase();
            let bare = lower.strip_prefix("lib").unwrap_or(&lower);
            let by_name = known.clone().find(|&name| name == bare.replace('-', "_"));
            let Some(item) = by_name.or_else(|| Some(Library::linked_as(bare)?.name)) else {
                return Err(format!("'{}' is no library; choose from {}", written.escape_debug(), joined(known, ", ")));
            };
            items.push(item);
        }
        items.sort_by_key(|&item| known.clone().position(|name| name == item));
        items.dedup();
        match items[..] {
            [] => Err("the list is empty; write none, or a list such as standard,nccl".into()),
            [NONE] => Ok(Self::NONE),
            _ if items.contains(&NONE) => Err("none cannot stand beside other items; take it out".into()),
            _ => Ok(Self(items)),
        }
    }
}

impl fmt::Display for LibraryList {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&if self.is_none() { NONE.into() } else { self.0.join(",") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_as_people_type_it() {
        for (text, expected) in [
            ("NCCL; Standard,,cuDNN\r", Some("standard,cudnn,nccl")),
            ("libcurand-static nvidia-ml", Some("nvml,curand_static")),
            ("None", Some("none")),
            ("none,nccl", None),
            ("cublass", None),
            (",", None),
        ] {
            assert_eq!(text.parse::<LibraryList>().ok().map(|list| list.to_string()).as_deref(), expected, "{text}");
        }
    }

    #[test]
    fn a_library_brings_what_it_needs() {
        let names = |text: &str, toolkit| {
            joined(text.parse::<LibraryList>().unwrap().for_toolkit(toolkit).iter().map(|library| library.name), " ")
        };
        assert_eq!(names("cusolver", Version(12, 9)), "cudart cccl cublas cusolver cusparse nvjitlink");
        assert_eq!(names("nvfatbin", Version(12, 0)), "cudart cccl");
        for need in LIBRARIES.iter().flat_map(|library| library.needs) {
            assert!(LIBRARIES.iter().any(|library| library.name == *need), "{need}");
        }
    }
}
