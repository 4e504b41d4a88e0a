//! The facts that the check gathers.

use std::collections::BTreeSet;

use crate::arch::Target;
use crate::binary::Digest;
use crate::os::Bytes;
use crate::plan::Tie;
use crate::source::{LockstepCode, SourceLine};

/// What is known of one attempt.
#[derive(Debug, Default)]
pub struct Evidence {
    /// The digests of the units that it made, or `None` if its output could not be read.
    pub digests: Option<Vec<Digest>>,
    pub findings: Vec<GpuLoss>,
    /// What could not be checked, each with its source if it concerns only one.
    pub unchecked: Vec<(Option<Bytes>, Unchecked)>,
    /// After an error under `try`: the virtual architectures that do not compile, if some others do.
    pub failing: Vec<Target>,
}

/// One source has lost code on one GPU.
#[derive(Clone, Debug)]
pub struct GpuLoss {
    /// This is `None` for a device link.
    pub source: Option<Bytes>,
    pub unit: Option<Digest>,
    pub gpu: Target,
    pub coverage: Coverage,
    pub loss: Loss,
    /// A virtual architecture for which the source has that code.
    pub works_for: Target,
    pub repair_option: RepairOption,
}

/// What the GPU would have had without the shim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// Plain nvcc's output would have run on it.
    Served,
    /// Nothing would have, but the build has an architecture below it, which it can inherit.
    AboveTheBuilds,
    /// Nothing would have, and there is nothing to inherit. The user has asked for something new.
    Unforeseen,
    /// The build names it and the policy does not, so it falls to the policy's PTX.
    OutsidePolicy,
}

/// The ways in which a file loses code when it goes from one virtual architecture to another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loss {
    /// It no longer compiles.
    Error(String),
    /// These kernels or exported functions worked, and are empty or missing. The names are demangled.
    Kernels(BTreeSet<String>),
    /// Lines that were in use are excluded, and no branch for newer GPUs takes their place.
    Lines(SourceLine),
    /// This code may need the threads of a warp to run in lockstep, and they no longer do.
    Lockstep(LockstepCode),
    /// A flag needs the build's architecture, and the GPU cannot have that.
    Tie(Tie),
}

/// What would come of giving the GPU another virtual architecture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RepairOption {
    /// This one has the code, and costs nothing.
    Open(Target),
    Blocked(RepairObstacle),
}

/// Why a file cannot be repaired.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RepairObstacle {
    /// This symbol holds the target list, and other files would look for it under another name.
    ListInSymbol(String),
    /// This line holds `__CUDA_ARCH_LIST__`, so it may choose among the kernels of other files.
    ListInLine(SourceLine),
    /// This line is in use and would change too, so the file might no longer agree with others.
    OtherLine(SourceLine),
    /// The repair would cost the file this kernel.
    CostsKernel(String),
    /// Lockstep must hold in all the functions that a kernel calls, and some are in other files.
    LockstepAcrossFiles,
    /// The policy names an `a` or `f` target, or the call takes only one `-arch`.
    FixedTarget,
    /// The toolkit has dropped the architecture, and the nearest one loses the code too.
    Dropped,
    /// No architecture that has the code runs on this GPU.
    NoneRuns,
    /// Several inputs of a device link have the kernel, and nvlink has kept the body of one in which it is empty.
    LinkKeptEmptyBody,
    /// nvcc refused the repair with this error.
    Failed(String),
    Unknown(Unchecked),
}

/// Why a check was not possible. Each message continues "was not checked, as".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unchecked {
    #[error("nvcc read it from stdin, which can be read only once")]
    Stdin,
    #[error("it cannot be preprocessed for compute_{0} to compare ({1})")]
    NoText(Target, String),
    #[error("it cannot be compiled for compute_{0} to compare ({1})")]
    NoCode(Target, String),
    #[error("nvcc wrote no output")]
    NoOutput,
    #[error("its output cannot be read: {0}")]
    Unreadable(String),
    #[error("nvcc could not be asked which targets it has")]
    UnknownToolkit,
}

impl Evidence {
    /// Takes note that the repairs which this evidence allowed have been tried, and cannot be kept.
    pub fn block_repairs(&mut self, obstacle: &RepairObstacle) {
        for finding in &mut self.findings {
            if matches!(finding.repair_option, RepairOption::Open(_)) {
                finding.repair_option = RepairOption::Blocked(obstacle.clone());
            }
        }
    }
}
