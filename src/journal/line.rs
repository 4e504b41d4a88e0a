//! The two kinds of line in a journal: the record of a call of nvcc, and a notice of anything else.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Record;
use crate::arch::{Image, Images};
use crate::causes::Cause;

#[expect(clippy::large_enum_variant, reason = "nearly every line is a call")]
pub enum Line {
    Call(Record),
    Notice(Notice),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    /// The build asked a stand-in such as `nvidia-smi` for one GPU, and the policy has several.
    ShownGpu(Image),
    Event(Event),
    HostFailure(HostFailure),
    Mended(Mended),
    /// The major version of CUDA that the run's PyTorch is for.
    PytorchsCuda(u16),
    /// `run` ends its own journal with its program and its directory.
    Run(String),
}

/// A file compiled or linked only with remedies, be it with nvcc or with the host compiler.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mended {
    pub file: String,
    pub remedies: BTreeSet<String>,
    /// What the tries that failed have taken.
    pub cpu_milliseconds: u64,
}

/// The host compiler failed for a known cause, on a file that did not go through nvcc.
#[derive(Clone, Serialize, Deserialize)]
pub struct HostFailure {
    pub source: String,
    pub error: String,
    pub cause: Cause,
    pub policy: Images,
}

impl From<HostFailure> for Record {
    fn from(HostFailure { source, error, cause, policy }: HostFailure) -> Self {
        Self { sources: vec![source], failed: true, error: Some(error), cause: Some(cause), policy, ..Self::default() }
    }
}

/// What a run sees of other programs than nvcc.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    /// A link took this shared library from what `--nvcc=auto` fetched.
    LinksFetchedLibrary(String),
    /// To run elsewhere, the result needs this package of conda-forge.
    NeedsPackage(String),
    /// In a journal of release 0.4: sccache compiled this source with an nvcc that the shim could not reach.
    BypassedBySccache(String),
}

#[derive(Serialize, Deserialize)]
struct NoticeLine {
    schema: u32,
    #[serde(flatten)]
    notice: Notice,
}

impl Line {
    /// Returns `None` if the text is no whole line of this schema.
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?;
        let record: Record = serde_json::from_str(text).ok()?;
        if record.schema != Record::SCHEMA {
            return None;
        }
        // Every field of a record has a default, so a notice reads as a record without files.
        if record.subjects().is_empty()
            && let Ok(NoticeLine { notice, .. }) = serde_json::from_str(text)
        {
            return Some(Self::Notice(notice));
        }
        Some(Self::Call(record))
    }

    pub(super) fn to_json(&self) -> serde_json::Result<Vec<u8>> {
        match self {
            Self::Call(record) => serde_json::to_vec(record),
            Self::Notice(notice) => serde_json::to_vec(&NoticeLine { schema: Record::SCHEMA, notice: notice.clone() }),
        }
    }
}
