//! Everything that can be wrong with a unit or a file, with its name in JSON, its severity, its message and its remedy.

use std::fmt;

use super::{Finding, Place, Severity};
use crate::arch::{Driver, Image, Images, Target, dotted};
use crate::text::counted;

/// Which warnings fail, and which failures only warn.
#[derive(Clone, Copy, Debug, Default)]
pub struct Strictness {
    pub strict: bool,
    pub strict_ptx: bool,
    pub strict_kernels: bool,
    pub accept_ptx_as_sass: bool,
    pub accept_missing_ptx: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Problem {
    MissingSass {
        missing: Images,
        holds: Images,
        has_ptx_for_them: bool,
    },
    MissingPtx(Images),
    VariablesLack(Images),
    SurplusSass(Images),
    SurplusPtx(Images),
    OtherVirtual(Images),
    StandIn(Images),
    Specialised(Images),
    SingleTarget(Images),
    Excepted {
        holds: Images,
        why: String,
    },
    /// The GPUs that `try` left without code.
    Fallback(Vec<Target>),
    NotInJournal,
    EmptyKernels {
        gpu: Target,
        count: usize,
    },
    /// Kernels are empty on this GPU, and the journal says that they would be without the shim too.
    EmptyInProject(Target),
    /// The journal says that the GPU lacks these lines.
    LostLines {
        gpu: Target,
        line: String,
    },
    /// The journal says that the shim could not check the unit.
    Unchecked,
    /// This holds the number of the first damaged line.
    DamagedJournal(usize),
    EmbeddedCode {
        holds: Images,
        gpus: Vec<Target>,
    },
    EmptyLink(Images),
    LinkLacksKernel(Image),
    NothingFor(Vec<Target>),
    DriverLacksGpu {
        gpu: Target,
        needed: Driver,
        driver: Driver,
    },
    DriverTooOldForSass {
        needed: Driver,
        driver: Driver,
    },
    DriverTooOldForPtx {
        needed: Driver,
        driver: Driver,
    },
    RunDirectoryInRunpath(String),
    RunDirectoryInText(String),
}

const REBUILD: &str = "rebuild it under nvcc-shim run; if it is meant so, add a [[rule]] or pass the build's --journal. \
     For a library that others built, nvcc-shim audit says whether it runs on your GPUs";
const RECORD: &str = "if it is meant so, add a [[rule]] or pass the build's --journal";
const FALLBACK: &str = "nvcc-shim report shows the error; fix it, or accept the narrower targets with a [[rule]]";
const SEE_REPORT: &str = "nvcc-shim report, on the same journal, gives the reason and what to do";
const RELINK: &str = "compile every input of the device link for the targets that it is linked for";
const GUARDS: &str = "an #if in the source leaves the kernel out there; if that GPU must run it, build the file for the \
     target that the guard needs, such as 9.0a";
const EMBEDDED: &str =
    "the build made it with -ptx or -cubin; give that source a [[rule]] with a target that every GPU runs";
const LEFT_OUT: &str =
    "build it for that GPU; if it is an intermediate file or never loaded there, leave it out with --ignore";
const OLDER_TOOLKIT: &str = "rebuild it with an older toolkit, or raise min-driver";
const RUNPATH: &str =
    "only one user has that directory: rebuild with --nvcc=any, or with a shim that is installed in a shared place";

impl Problem {
    /// Returns true if it is only worth a note, and so needs no exception.
    pub fn is_harmless(&self) -> bool {
        matches!(self, Self::StandIn(_))
    }

    /// Turns the problem into what `verify` reports: its severity, message, remedy and places.
    pub fn finding(self, places: Vec<Place>, strictness: Strictness) -> Finding {
        let (severity, (kind, remedy)) = (self.severity(strictness), self.kind_and_remedy());
        Finding {
            severity,
            kind,
            targets: self.targets(),
            message: self.to_string(),
            remedy: if severity == Severity::Note { None } else { remedy },
            places,
            count: if let Self::EmptyKernels { count, .. } = self { Some(count) } else { None },
        }
    }

    /// Returns whether the problem fails the verification, is a warning or is a note, under the given options.
    fn severity(&self, strictness: Strictness) -> Severity {
        use Severity::{Fail, Note, Warn};
        let (fails, otherwise) = match self {
            Self::MissingSass { has_ptx_for_them, .. } => (!(strictness.accept_ptx_as_sass && *has_ptx_for_them), Warn),
            Self::MissingPtx(_) => (!strictness.accept_missing_ptx, Warn),
            Self::RunDirectoryInRunpath(_) => (strictness.strict, Warn),
            Self::SurplusSass(_) | Self::OtherVirtual(_) | Self::EmbeddedCode { .. } | Self::Fallback(_) => {
                (strictness.strict, Warn)
            }
            Self::SurplusPtx(_) => (strictness.strict_ptx, Warn),
            Self::EmptyKernels { .. } | Self::LostLines { .. } | Self::Unchecked | Self::DamagedJournal(_) => {
                (strictness.strict_kernels, Warn)
            }
            Self::Specialised(_) | Self::SingleTarget(_) => (strictness.strict, Note),
            Self::StandIn(_) | Self::Excepted { .. } | Self::NotInJournal | Self::EmptyInProject(_) => return Note,
            Self::VariablesLack(_)
            | Self::DriverLacksGpu { .. }
            | Self::DriverTooOldForPtx { .. }
            | Self::RunDirectoryInText(_) => return Warn,
            Self::EmptyLink(_) | Self::LinkLacksKernel(_) | Self::NothingFor(_) | Self::DriverTooOldForSass { .. } => {
                return Fail;
            }
        };
        if fails { Fail } else { otherwise }
    }

    /// Returns the problem's name in JSON, and its remedy.
    fn kind_and_remedy(&self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::MissingSass { .. } => ("missing-sass", Some(REBUILD)),
            Self::MissingPtx(_) => ("missing-ptx", Some(REBUILD)),
            Self::VariablesLack(_) => ("variables-only", Some(REBUILD)),
            Self::SurplusSass(_) => ("surplus-sass", Some(REBUILD)),
            Self::SurplusPtx(_) => ("surplus-ptx", Some(REBUILD)),
            Self::OtherVirtual(_) => ("other-virtual-architecture", Some(REBUILD)),
            Self::StandIn(_) => ("stand-in", None),
            Self::Specialised(_) => ("specialised", Some(RECORD)),
            Self::SingleTarget(_) => ("single-target", Some(RECORD)),
            Self::Excepted { .. } => ("exception", None),
            Self::Fallback(_) => ("fallback", Some(FALLBACK)),
            Self::NotInJournal => ("not-in-journal", None),
            Self::EmptyKernels { .. } => ("empty-kernel", Some(GUARDS)),
            Self::EmptyInProject(_) => ("empty-in-project", None),
            Self::LostLines { .. } => ("lost-code", Some(SEE_REPORT)),
            Self::Unchecked => ("unchecked", Some(SEE_REPORT)),
            Self::DamagedJournal(_) => {
                ("damaged-journal", Some("build again with a new journal, on a disk that has room"))
            }
            Self::EmbeddedCode { .. } => ("embedded-code", Some(EMBEDDED)),
            Self::EmptyLink(_) => ("empty-device-link", Some(RELINK)),
            Self::LinkLacksKernel(_) => ("kernel-missing-from-link", Some(RELINK)),
            Self::NothingFor(_) => ("gpu-left-out", Some(LEFT_OUT)),
            Self::DriverLacksGpu { .. } => ("driver-too-old-for-gpu", Some("raise min-driver")),
            Self::DriverTooOldForSass { .. } => ("driver-too-old", Some(OLDER_TOOLKIT)),
            Self::DriverTooOldForPtx { .. } => ("driver-too-old-for-ptx", Some(OLDER_TOOLKIT)),
            Self::RunDirectoryInRunpath(_) => ("runpath", Some(RUNPATH)),
            Self::RunDirectoryInText(_) => ("kept-path", Some(RUNPATH)),
        }
    }

    /// Returns the targets that the problem is about.
    fn targets(&self) -> Images {
        match self {
            Self::MissingSass { missing: images, .. }
            | Self::MissingPtx(images)
            | Self::VariablesLack(images)
            | Self::SurplusSass(images)
            | Self::SurplusPtx(images)
            | Self::OtherVirtual(images)
            | Self::StandIn(images)
            | Self::Specialised(images)
            | Self::SingleTarget(images)
            | Self::Excepted { holds: images, .. }
            | Self::EmptyLink(images) => images.clone(),
            Self::LinkLacksKernel(image) => vec![*image].into(),
            Self::EmptyKernels { gpu, .. }
            | Self::EmptyInProject(gpu)
            | Self::LostLines { gpu, .. }
            | Self::DriverLacksGpu { gpu, .. } => vec![Image::sass(*gpu)].into(),
            Self::NothingFor(gpus) | Self::Fallback(gpus) | Self::EmbeddedCode { gpus, .. } => {
                gpus.iter().copied().map(Image::sass).collect()
            }
            Self::DriverTooOldForSass { .. }
            | Self::DriverTooOldForPtx { .. }
            | Self::RunDirectoryInText(_)
            | Self::RunDirectoryInRunpath(_)
            | Self::Unchecked
            | Self::DamagedJournal(_)
            | Self::NotInJournal => Images::default(),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MissingSass { missing, holds, .. } => write!(out, "lacks {missing} (holds {holds})"),
            Self::MissingPtx(images) => write!(out, "lacks PTX {images}"),
            Self::VariablesLack(images) => write!(out, "has device variables and no kernels, and lacks {images}"),
            Self::SurplusSass(images) => write!(out, "has surplus {images}"),
            Self::SurplusPtx(images) => write!(out, "has surplus PTX {images}"),
            Self::OtherVirtual(images) => write!(out, "has {images}, which runs an older GPU's code paths"),
            Self::StandIn(images) => write!(out, "has {images} for a plain target of the policy"),
            Self::Specialised(images) => write!(out, "is specialised: it has only {images}"),
            Self::SingleTarget(images) => write!(out, "can hold one target, and has {images}"),
            Self::Excepted { holds, why } => write!(out, "holds {holds}, as {why}"),
            Self::Fallback(gpus) => {
                write!(out, "has no code for {}, as nvcc failed with the policy's targets", dotted(gpus))
            }
            Self::NotInJournal => {
                write!(out, "is not in the journal: built without the shim, earlier, or taken from a cache")
            }
            Self::EmptyKernels { gpu, count } => {
                write!(out, "has {} empty or missing on {}", counted(*count, "kernel"), gpu.dotted())
            }
            Self::EmptyInProject(gpu) => {
                write!(out, "has kernels that the project itself leaves empty on {}", gpu.dotted())
            }
            Self::LostLines { gpu, line } => write!(out, "lacks the code at {line} on {}", gpu.dotted()),
            Self::Unchecked => write!(out, "could not be checked for lost code when it was compiled"),
            Self::DamagedJournal(line) => write!(out, "is damaged at line {line}, which may have recorded a loss"),
            Self::EmbeddedCode { holds, gpus } => {
                write!(out, "has {holds} in its data, with kernels that nothing provides for {}", dotted(gpus))
            }
            Self::EmptyLink(images) => write!(out, "has an empty device-linked image for {images}"),
            Self::LinkLacksKernel(image) => {
                write!(out, "has a device-linked {image} that lacks a kernel, as an input had no code for it")
            }
            Self::NothingFor(gpus) => write!(out, "has no kernel at all for {}", dotted(gpus)),
            Self::DriverLacksGpu { gpu, needed, driver } => {
                write!(out, "is for {}, which needs driver {needed} or later, but min-driver is {driver}", gpu.dotted())
            }
            Self::DriverTooOldForSass { needed, driver } => {
                write!(out, "has SASS that needs driver {needed} or later, but min-driver is {driver}")
            }
            Self::DriverTooOldForPtx { needed, driver } => {
                write!(out, "has PTX that needs driver {needed} or later, but min-driver is {driver}")
            }
            Self::RunDirectoryInText(path) => write!(out, "names a directory in {path}"),
            Self::RunDirectoryInRunpath(path) => write!(out, "has a RUNPATH into {path}"),
        }
    }
}
