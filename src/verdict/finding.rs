use serde::Serialize;

use super::Strictness;
use crate::arch::{Driver, Image, Target};
use crate::binary::{Binary, Unit};
use crate::os::{joined, shown};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Fail,
    Warn,
    /// Passes, and is listed.
    Note,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Place {
    pub file: String,
    pub member: Option<String>,
    pub source: Option<String>,
    /// Demangled.
    pub kernel: Option<String>,
}

impl Place {
    pub fn of(binary: &Binary, unit: &Unit, kernel: Option<&str>) -> Self {
        let demangled = |name: &str| {
            cpp_demangle::Symbol::new(name)
                .ok()
                .and_then(|symbol| symbol.demangle().ok())
                .unwrap_or_else(|| shown(name.as_bytes()))
        };
        Self {
            member: unit.member.clone(),
            source: unit.source.clone(),
            kernel: kernel.map(demangled),
            ..Self::whole(binary)
        }
    }

    pub fn whole(binary: &Binary) -> Self {
        Self { file: binary.name(), ..Self::default() }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        const KERNEL_WIDTH: usize = 100;
        formatter.write_str(&self.file)?;
        self.member.iter().try_for_each(|member| write!(formatter, "({member})"))?;
        self.source.iter().try_for_each(|source| write!(formatter, ", from {source}"))?;
        self.kernel.iter().try_for_each(|kernel| {
            write!(
                formatter,
                ", kernel {kernel:.KERNEL_WIDTH$}{}",
                if kernel.chars().count() > KERNEL_WIDTH { "..." } else { "" }
            )
        })
    }
}

/// One kind of finding, and everywhere that it was found.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub kind: &'static str,
    pub targets: Vec<Image>,
    pub message: String,
    pub remedy: Option<&'static str>,
    pub places: Vec<Place>,
}

impl Finding {
    /// Puts like findings together, the gravest first.
    pub fn grouped(findings: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let (mut groups, mut index_of) = (Vec::<Self>::new(), std::collections::HashMap::new());
        for finding in findings {
            match *index_of.entry((finding.severity as u8, finding.message.clone())).or_insert(groups.len()) {
                index if index < groups.len() => groups[index].places.extend(finding.places),
                _ => groups.push(finding),
            }
        }
        groups.sort_by_key(|finding| finding.severity);
        groups
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Problem {
    MissingSass { missing: Vec<Image>, holds: Vec<Image>, has_ptx_for_them: bool },
    MissingPtx(Vec<Image>),
    VariablesLack(Vec<Image>),
    SurplusSass(Vec<Image>),
    SurplusPtx(Vec<Image>),
    OtherVirtual(Vec<Image>),
    StandIn(Vec<Image>),
    Specialised(Vec<Image>),
    SingleTarget(Vec<Image>),
    Excepted { holds: Vec<Image>, why: String },
    EmptyLink(Vec<Image>),
    LinkLacksKernel(Image),
    NothingFor(Vec<Target>),
    DriverTooOldForSass { needed: Driver, driver: Driver },
    DriverTooOldForPtx { needed: Driver, driver: Driver },
    RunDirectoryInRunpath(String),
}

const REBUILD: &str = "rebuild it under nvcc-shim run (nvcc-shim doctor shows what bypasses the shim); if it is meant so, add a [[rule]] or pass the build's --journal";
const RECORD: &str = "if it is meant so, add a [[rule]] or pass the build's --journal";
const RELINK: &str = "compile every input of the device link for the targets that it is linked for";
const OLDER_TOOLKIT: &str = "rebuild it with an older toolkit, or raise min-driver";

impl Problem {
    /// Whether it is a mere remark, which needs no exception.
    pub fn is_harmless(&self) -> bool {
        matches!(self, Self::StandIn(_))
    }

    pub fn finding(self, place: Place, strictness: Strictness) -> Finding {
        use Severity::{Fail, Note, Warn};
        let fails_if = |condition, otherwise| if condition { Fail } else { otherwise };
        let list = |images: &[Image]| {
            if images.is_empty() { "nothing".into() } else { joined(images.iter().map(|image| image.described()), " ") }
        };
        let (severity, kind, message, remedy, targets) = match self {
            Self::MissingSass { missing, holds, has_ptx_for_them } => {
                let severity = fails_if(!(strictness.accept_ptx_as_sass && has_ptx_for_them), Warn);
                (
                    severity,
                    "missing-sass",
                    format!("lacks {} (holds {})", list(&missing), list(&holds)),
                    Some(REBUILD),
                    missing,
                )
            }
            Self::MissingPtx(images) => (
                fails_if(!strictness.accept_missing_ptx, Warn),
                "missing-ptx",
                format!("lacks PTX {}", list(&images)),
                Some(REBUILD),
                images,
            ),
            Self::VariablesLack(images) => (
                Warn,
                "variables-only",
                format!("has device variables and no kernels, and lacks {}", list(&images)),
                Some(REBUILD),
                images,
            ),
            Self::SurplusSass(images) => (
                fails_if(strictness.strict, Warn),
                "surplus-sass",
                format!("has surplus {}", list(&images)),
                Some(REBUILD),
                images,
            ),
            Self::SurplusPtx(images) => (
                fails_if(strictness.strict_ptx, Warn),
                "surplus-ptx",
                format!("has surplus PTX {}", list(&images)),
                Some(REBUILD),
                images,
            ),
            Self::OtherVirtual(images) => (
                fails_if(strictness.strict, Warn),
                "other-virtual-architecture",
                format!("has {}, which runs an older GPU's code paths", list(&images)),
                Some(REBUILD),
                images,
            ),
            Self::StandIn(images) => {
                (Note, "stand-in", format!("has {} for a plain target of the policy", list(&images)), None, images)
            }
            Self::Specialised(images) => (
                fails_if(strictness.strict, Note),
                "specialised",
                format!("is specialised: it has only {}", list(&images)),
                strictness.strict.then_some(RECORD),
                images,
            ),
            Self::SingleTarget(images) => (
                fails_if(strictness.strict, Note),
                "single-target",
                format!("can hold one target, and has {}", list(&images)),
                strictness.strict.then_some(RECORD),
                images,
            ),
            Self::Excepted { holds, why } => {
                (Note, "exception", format!("holds {}, as {why}", list(&holds)), None, holds)
            }
            Self::EmptyLink(images) => (
                Fail,
                "empty-device-link",
                format!("has an empty device-linked image for {}", list(&images)),
                Some(RELINK),
                images,
            ),
            Self::LinkLacksKernel(image) => (
                Fail,
                "kernel-missing-from-link",
                format!("has a device-linked {image} that lacks a kernel which a sibling image has"),
                Some(RELINK),
                vec![image],
            ),
            Self::NothingFor(gpus) => {
                let message = format!("has no kernel at all for {}", joined(gpus.iter().map(|gpu| gpu.dotted()), ","));
                let remedy = "build it for that GPU; if it is an intermediate file or never loaded there, leave it out with --ignore";
                (Fail, "gpu-left-out", message, Some(remedy), gpus.into_iter().map(Image::sass).collect())
            }
            Self::DriverTooOldForSass { needed, driver } => (
                Fail,
                "driver-too-old",
                format!("has SASS that needs driver {needed} or later, but min-driver is {driver}"),
                Some(OLDER_TOOLKIT),
                Vec::new(),
            ),
            Self::DriverTooOldForPtx { needed, driver } => (
                Warn,
                "driver-too-old-for-ptx",
                format!("has PTX that needs driver {needed} or later, but min-driver is {driver}"),
                Some(OLDER_TOOLKIT),
                Vec::new(),
            ),
            Self::RunDirectoryInRunpath(path) => {
                let remedy = "that directory is one user's: build with a shim from nvcc-shim install in a shared place, or change the RUNPATH";
                (Warn, "runpath", format!("has a RUNPATH into {path}"), Some(remedy), Vec::new())
            }
        };
        Finding { severity, kind, targets, message, remedy, places: vec![place] }
    }
}
