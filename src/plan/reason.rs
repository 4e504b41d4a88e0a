use std::fmt;

use crate::arch::{Image, Target};

/// Why a call does not simply get the policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Keep,
    Merge,
    Narrowed { floor: Target },
    NothingAboveFloor { floor: Target },
    NothingLeft,
    PolicyFailed,
    NarrowedFailed,
    Probe { target: Target },
    Guarded { target: Target },
    GuardedPtx { wanted: Target, instead: Option<Target> },
    Specialised,
    SpecialisedElsewhere,
    SingleTarget,
    PrebuiltInput,
    LtoNeedsArch,
    LinkNeedsSass,
    LinkInputNeeds { input: String, image: Image },
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const USE_FORCE: &str = "on-conflict=force overrides this, for a file that needs no such care";
        match self {
            Self::Keep => write!(formatter, "on-conflict=keep leaves the build's own targets"),
            Self::Merge => write!(formatter, "on-conflict=merge adds the build's own targets"),
            Self::Narrowed { floor } => write!(formatter, "the build asks for nothing below compute_{floor}"),
            Self::NothingAboveFloor { floor } => {
                write!(formatter, "the line stands, as the policy has no SASS at or above the build's compute_{floor}")
            }
            Self::NothingLeft => write!(formatter, "the line stands, as the policy would leave it no target"),
            Self::PolicyFailed => write!(formatter, "nvcc failed with the policy's targets"),
            Self::NarrowedFailed => write!(formatter, "the line stands"),
            Self::Probe { target } => {
                write!(formatter, "a configure probe must learn that this toolkit cannot build sm_{target}")
            }
            Self::Guarded { target } => write!(
                formatter,
                "the build asks for sm_{target}, whose guarded kernels would be traps on a plain target"
            ),
            Self::GuardedPtx { wanted, instead: Some(instead) } => {
                write!(formatter, "compute_{instead} replaces compute_{wanted}, which would meet the same guards")
            }
            Self::GuardedPtx { wanted, instead: None } => {
                write!(formatter, "compute_{wanted} would meet the same guards")
            }
            Self::Specialised => {
                write!(formatter, "the build asks only for a or f targets, so it is a specialised file ({USE_FORCE})")
            }
            Self::SpecialisedElsewhere => {
                write!(formatter, "the line stands, as it is a specialised file for no GPU of the policy ({USE_FORCE})")
            }
            Self::SingleTarget => write!(formatter, "this output takes one target"),
            Self::PrebuiltInput => write!(formatter, "a .ptx or .cubin input has its own target"),
            Self::LtoNeedsArch => write!(
                formatter,
                "nvcc takes this LTO build only with one -arch (compile with -dc and link separately for more)"
            ),
            Self::LinkNeedsSass => write!(formatter, "a link without SASS would lose every kernel"),
            Self::LinkInputNeeds { input, image } => write!(formatter, "the input {input} holds {image}"),
        }
    }
}
