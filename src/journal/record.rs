use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use crate::arch::{Built, Image, Images, list};
use crate::binary::Digest;
use crate::causes::Cause;
use crate::nvcc::Phase;
use crate::os::path_bytes;
use crate::plan::{FALLBACK_REASON, Remark, Topic};
use crate::settings::Mode;

/// How the check of a compile or a device link ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckResult {
    Clean,
    Repaired,
    Lost,
    Unchecked,
}

/// What a call cost, where the shim waited for it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cost {
    pub milliseconds: u64,
    pub cpu_milliseconds: u64,
    /// The part of that which went to the check, and to attempts that were given up.
    pub check_cpu_milliseconds: u64,
    /// The part of `milliseconds` in which it waited for memory.
    pub waited_milliseconds: u64,
    /// In bytes, of the largest of nvcc's steps.
    pub peak_memory: u64,
}

/// The kernels or lines that one unit lost on one GPU.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LostCode {
    /// The unit's digest.
    pub unit: Option<String>,
    pub gpu: Image,
    /// The number of kernels, and one of them.
    pub count: usize,
    pub kernel: String,
    /// Where no whole kernel is lost, the first of the lines: `k.cu:12`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<String>,
}

/// The journal's record of one call of nvcc. Its paths are absolute.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub schema: u32,
    /// Seconds since 1970.
    pub time: u64,
    pub phase: Phase,
    /// The device sources. A link of objects and a host-only call have none.
    pub sources: Vec<String>,
    pub output: Option<String>,
    /// The call is a probe or a compiler check, whose output is thrown away.
    pub configure: bool,
    pub on_conflict: Mode,
    pub policy: Images,
    pub requested: Images,
    pub built: Built,
    /// The virtual architectures behind `built`, which make up `__CUDA_ARCH_LIST__`.
    pub arch_list: Images,
    /// The build's target options were left as they were.
    #[serde(rename = "stands")]
    pub unchanged: bool,
    /// Why the output holds other device code than the policy's.
    pub exception: Option<String>,
    pub failed: bool,
    /// It failed only because a signal, such as Ctrl-C, ended it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
    /// nvcc's first error, if it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What that error shows. In a call that succeeded, what one of its warnings shows of the link to come.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// The number of the rule that applied, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<usize>,
    /// The error with which the policy failed under `on-conflict=try`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_error: Option<String>,
    /// The digests of the units that the call made, in hexadecimal. None if its output could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub units: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<Remark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<CheckResult>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<LostCode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Cost>,
    /// The virtual architecture that a repair gave each GPU.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub repairs: BTreeMap<Image, Image>,
    /// One of those repairs is a guess, and not what its GPU inherits.
    #[serde(rename = "repair_is_guess", skip_serializing_if = "std::ops::Not::not")]
    pub is_guess: bool,
    /// What the files without a rule got, if `policy` is a rule's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub general_policy: Option<Images>,
    /// The GPU that a probe was shown, if it asked for one and the policy has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shown_gpu: Option<Image>,
    /// The build called the real nvcc by its own path.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub intercepted: bool,
    /// The first patterns of the rules in force, so that `report` can tell which matched nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub patterns: Vec<String>,
}

impl Record {
    pub const SCHEMA: u32 = 1;

    /// Returns a path as JSON can hold it, with U+FFFD for each byte that is not UTF-8.
    pub fn text_of(path: &Path) -> String {
        let mut text = String::new();
        for chunk in path_bytes(path).utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
        }
        text
    }

    pub fn digest_text(digest: Digest) -> String {
        format!("{digest:016x}")
    }

    /// Returns the code that the call lost. Older records have it only in the words of a remark.
    pub fn losses(&self) -> Vec<LostCode> {
        if !self.lost.is_empty() {
            return self.lost.clone();
        }
        let remarks = self.remarks.iter().filter(|remark| remark.topic == Topic::EmptyKernels);
        remarks.filter_map(|remark| losses_in_words(&remark.what)).flatten().collect()
    }

    /// Returns true if it lost code, could not be checked, or made nothing for a GPU without a rule that says so.
    pub fn fails_strict(&self) -> bool {
        let leaves_a_gpu_out = self.policy.sass_gpus().into_iter().any(|gpu| self.built.picked(gpu).is_none());
        self.remarks.iter().any(|remark| match remark.topic {
            Topic::EmptyKernels | Topic::LostLines | Topic::LostInLink => true,
            Topic::Unchecked | Topic::ToolkitLacksTarget => true,
            Topic::OtherTargets => leaves_a_gpu_out,
            _ => false,
        })
    }

    pub fn set_digests(&mut self, digests: impl Iterator<Item = Digest>) {
        self.units = Some(digests.map(Self::digest_text).collect());
    }

    pub fn digests(&self) -> impl Iterator<Item = Digest> {
        self.units.iter().flatten().filter_map(|text| Digest::from_str_radix(text, 16).ok())
    }

    /// Returns true if `try` gave up the policy.
    pub fn is_fallback(&self) -> bool {
        self.first_error.is_some() || self.exception.as_ref().is_some_and(|why| why.starts_with(FALLBACK_REASON))
    }

    /// Returns true if the call's output is a part of the build.
    pub fn lasts(&self) -> bool {
        !self.configure && !self.failed
    }

    /// Returns a hash that is the same for calls that make the same file.
    pub fn product(&self) -> u64 {
        let mut hasher = Xxh3Default::new();
        (&self.sources, &self.output, self.phase).hash(&mut hasher);
        hasher.finish()
    }

    /// Returns the files that one of its remarks is about.
    pub fn subjects_of<'a>(&'a self, remark: &'a Remark) -> &'a [String] {
        if remark.source.is_some() { remark.source.as_slice() } else { self.subjects() }
    }

    /// Returns the files that stand for the call: its sources, or else its output.
    pub fn subjects(&self) -> &[String] {
        if self.sources.is_empty() { self.output.as_slice() } else { &self.sources }
    }
}

/// Reads "has 2 kernels empty or missing on 8.0,9.0: k(int*)".
fn losses_in_words(text: &str) -> Option<Vec<LostCode>> {
    let (count, rest) = text.strip_prefix("has ")?.split_once(' ')?;
    let (gpus, kernel) = rest.split_once(" on ")?.1.split_once(": ")?;
    let count = count.parse().ok()?;
    let gpus = list::gpus(gpus).ok()?.into_iter().map(Image::sass);
    Some(gpus.map(|gpu| LostCode { unit: None, gpu, count, kernel: kernel.into(), line: None }).collect())
}
