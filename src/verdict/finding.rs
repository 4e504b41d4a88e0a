use serde::Serialize;

use crate::arch::Images;
use crate::binary::{Binary, Unit, demangled};
use crate::text::shortened;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Fail,
    Warn,
    /// The finding is listed, but passes.
    Note,
}

/// Where a finding is.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Place {
    pub file: String,
    pub member: Option<String>,
    pub source: Option<String>,
    /// The demangled name of one kernel.
    pub kernel: Option<String>,
    /// If the finding is about empty kernels, this names all of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<String>,
}

impl Place {
    /// Returns the place of a unit in a binary, and of one of its kernels if that is given.
    pub fn of(binary: &Binary, unit: &Unit, kernel: Option<&str>) -> Self {
        Self {
            member: unit.member.clone(),
            source: unit.source.clone(),
            kernel: kernel.map(demangled),
            ..Self::whole(binary)
        }
    }

    pub fn whole(binary: &Binary) -> Self {
        Self { file: binary.location.to_string(), ..Self::default() }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.file)?;
        if let Some(member) = &self.member {
            write!(formatter, "({member})")?;
        }
        if let Some(source) = &self.source {
            write!(formatter, ", from {source}")?;
        }
        if let Some(kernel) = &self.kernel {
            write!(formatter, ", kernel {}", shortened(kernel))?;
        }
        Ok(())
    }
}

/// One kind of finding, and everywhere that it was found.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub kind: &'static str,
    pub targets: Images,
    pub message: String,
    pub remedy: Option<&'static str>,
    pub places: Vec<Place>,
    /// The number of kernels, if the kind is `empty-kernel`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
}

impl Finding {
    /// Merges findings that say the same, and puts the most serious first.
    pub fn grouped(findings: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let (mut groups, mut index_of) = (Vec::<Self>::new(), std::collections::HashMap::new());
        for finding in findings {
            // A count belongs to one file, so findings with a count are not merged across files.
            let file = finding.count.and(finding.places.first()).map(|place| place.file.clone());
            match *index_of.entry((finding.severity, finding.message.clone(), file)).or_insert(groups.len()) {
                index if index < groups.len() => groups[index].places.extend(finding.places),
                _ => groups.push(finding),
            }
        }
        groups.sort_by_key(|finding| finding.severity);
        groups
    }
}
