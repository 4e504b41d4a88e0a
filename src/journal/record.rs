use serde::{Deserialize, Serialize};

use crate::arch::Image;
use crate::nvcc::Phase;
use crate::policy::Mode;

/// One line of the journal. Paths are absolute.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub schema: u32,
    /// Seconds since 1970.
    pub time: u64,
    pub phase: Phase,
    /// The device sources; none for a link of objects or a host-only call.
    pub sources: Vec<String>,
    pub output: Option<String>,
    /// A probe or a compiler check, whose output is thrown away.
    pub configure: bool,
    pub on_conflict: Mode,
    pub policy: Vec<Image>,
    pub requested: Vec<Image>,
    /// None where nvcc decided: by its default, or for `-arch=native`.
    pub built: Option<Vec<Image>>,
    /// The virtual architectures behind `built`, which make up `__CUDA_ARCH_LIST__`.
    pub arch_list: Vec<Image>,
    pub stands: bool,
    /// Why the output holds other device code than the policy's.
    pub exception: Option<String>,
    /// Known only under `on-conflict=try`, which waits for nvcc.
    pub failed: bool,
}

impl Record {
    pub const SCHEMA: u32 = 1;

    /// The files that stand for the call: its sources, or else its output.
    pub fn subjects(&self) -> &[String] {
        if self.sources.is_empty() { self.output.as_slice() } else { &self.sources }
    }
}
