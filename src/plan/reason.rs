use std::fmt;

use super::Tie;
use crate::arch::{Image, Target, needed_toolkit};

/// The reason for a fallback under `try` starts with this. In a journal from release 0.1, nothing else marks a fallback.
pub const FALLBACK_REASON: &str = "nvcc failed with the policy's targets";

/// Why a call does not simply get the policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Keep,
    Merge,
    Inherited { dropped: Option<Target> },
    Tied(Tie),
    Repaired,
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

impl Reason {
    /// Returns the reasons to give in a warning: one of each kind. It leaves out those that follow from another reason, and
    /// those that get a warning of their own.
    pub(super) fn main_ones(reasons: &[Self]) -> Vec<&Self> {
        let mut main: Vec<_> = reasons
            .iter()
            .filter(|reason| !matches!(reason, Self::Inherited { .. } | Self::Tied(_) | Self::Repaired))
            .collect();
        if main.len() > 1 {
            main.retain(|reason| !matches!(reason, Self::GuardedPtx { .. }));
        }
        main.dedup_by_key(|reason| std::mem::discriminant(*reason));
        main
    }

    /// Returns what the user can do about a file that got other targets for this reason.
    pub(super) fn remedy(&self) -> &'static str {
        match self {
            Self::Specialised | Self::SpecialisedElsewhere | Self::Guarded { .. } | Self::GuardedPtx { .. } => {
                "Accept that with a [[rule]], or use --on-conflict=force if the file works without them."
            }
            Self::PolicyFailed | Self::NarrowedFailed => "Fix the error, or accept these targets with a [[rule]].",
            Self::Probe { .. } => "Nothing needs doing.",
            Self::LtoNeedsArch => "For more targets, compile with -dc and link separately.",
            _ => "If that is meant, say so with a [[rule]].",
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Keep => write!(formatter, "on-conflict=keep leaves the build's own targets"),
            Self::Merge => write!(formatter, "on-conflict=merge adds the build's own targets"),
            Self::Inherited { dropped } => {
                write!(formatter, "on-conflict=inherit keeps the build's virtual architectures")?;
                dropped.map_or(Ok(()), |dropped| write!(formatter, ", but {}", needed_toolkit(dropped)))
            }
            Self::Tied(tie) => tie.fmt(formatter),
            Self::Repaired => write!(formatter, "it was repaired, since the policy's own targets broke it"),
            Self::Narrowed { floor } => write!(formatter, "the build asks for nothing below compute_{floor}"),
            Self::NothingAboveFloor { floor } => {
                write!(formatter, "the policy has no SASS at or above the build's compute_{floor}")
            }
            Self::NothingLeft => write!(formatter, "the policy would leave it no target"),
            Self::PolicyFailed => formatter.write_str(FALLBACK_REASON),
            Self::NarrowedFailed => write!(formatter, "its flags were left unchanged"),
            Self::Probe { target } => {
                write!(formatter, "a configure probe must learn that this toolkit cannot build sm_{target}")
            }
            Self::Guarded { target } => {
                write!(formatter, "the build asks for sm_{target}, and a plain target could empty its kernels")
            }
            Self::GuardedPtx { wanted, instead: Some(instead) } => {
                write!(formatter, "compute_{instead} replaces compute_{wanted}, whose kernels could be empty too")
            }
            Self::GuardedPtx { wanted, instead: None } => {
                write!(formatter, "the kernels of compute_{wanted} could be empty")
            }
            Self::Specialised => write!(formatter, "the build asks only for targets that end in a or f"),
            Self::SpecialisedElsewhere => {
                write!(formatter, "the build asks only for targets that end in a or f, which none of your GPUs can run")
            }
            Self::SingleTarget => write!(formatter, "this output takes one target"),
            Self::PrebuiltInput => write!(formatter, "a .ptx or .cubin input has its own target"),
            Self::LtoNeedsArch => write!(formatter, "nvcc takes this LTO build only with one -arch"),
            Self::LinkNeedsSass => write!(formatter, "a link without SASS would lose every kernel"),
            Self::LinkInputNeeds { input, image } => write!(formatter, "the input {input} holds {image}"),
        }
    }
}
