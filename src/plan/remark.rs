//! What a user should hear about one call.

use serde::{Deserialize, Serialize};

/// The gravest first.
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
    Unchecked,
    /// A GPU that the build named and the policy does not. Only the summary tells of this.
    EmptyOnLaterGpu,
    NearMiss,
    /// Only the summary tells of this.
    TargetInMacro,
    /// Only the summary tells of this.
    BelowLowest,
    /// It has all the policy's targets, and more. Only the summary tells of this, in passing.
    Extra,
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Remark {
    pub topic: Topic,
    /// What happened, to follow the file's name: "gets sm_90a".
    pub what: String,
    /// A whole sentence.
    pub remedy: String,
    /// The one source that it concerns, in a call with several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
}

impl Topic {
    /// Whether the call itself warns of it, and not only the summary.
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
