//! What a user should hear about one call.

use serde::{Deserialize, Serialize};

/// What a remark is about. The most serious topic comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    /// The shim failed the compile, as the file would have lost code.
    Stopped,
    EmptyKernels,
    LostLines,
    LostInLink,
    ToolkitLacksTarget,
    OtherTargets,
    Repaired,
    /// A flag of the build keeps the file at the build's virtual architecture.
    Tied,
    Unchecked,
    /// A kernel is empty on a GPU that the build named and the policy does not.
    EmptyOnLaterGpu,
    /// The build asks for the `a` target of a sibling of one of the policy's GPUs.
    NearMiss,
    TargetInMacro,
    /// The file was built for an older GPU than any that the build named.
    BelowLowest,
    /// The file has all the policy's targets, and more.
    Extra,
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Remark {
    pub topic: Topic,
    /// What happened. It continues the file's name: "gets sm_90a".
    pub what: String,
    /// What to do, as a whole sentence.
    pub remedy: String,
    /// The source that the remark is about, if the call has several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
}

impl Topic {
    /// Returns true if the call itself prints a warning. The other topics appear only in the summary.
    pub fn is_told_at_once(self) -> bool {
        !matches!(self, Self::EmptyOnLaterGpu | Self::TargetInMacro | Self::BelowLowest | Self::Extra)
    }
}

impl Remark {
    pub fn new(topic: Topic, what: String, remedy: impl Into<String>) -> Self {
        Self { topic, what, remedy: remedy.into(), source: None }
    }

    pub fn about(&self, file: &str) -> String {
        format!("{file} {}. {}", self.what, self.remedy)
    }
}
