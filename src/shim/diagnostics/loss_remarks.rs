//! The words for a loss, a repair, a stop and a check that could not look.
//!
//! Each function takes the findings of one source, one for each GPU, and names the last as the example.

use std::collections::{BTreeMap, BTreeSet};

use crate::arch::{Target, ascending, dotted, needed_toolkit};
use crate::plan::{Remark, Tie, Topic};
use crate::shim::evidence::{Coverage, GpuLoss, Loss, RepairObstacle, RepairOption, Unchecked};
use crate::source::SourceLine;
use crate::text::{counted, joined, shortened, shown, shown_path};

const INHERIT: &str = "--on-conflict=inherit";

/// Words the remark for a source that was repaired: what it got, and what it would have lost.
pub(super) fn repaired(findings: &[&GpuLoss]) -> Remark {
    let mut gpus_from: BTreeMap<String, Vec<Target>> = BTreeMap::new();
    let mut dropped = None;
    for finding in findings {
        if let RepairOption::Open(from) = finding.repair_option {
            gpus_from.entry(format!("compute_{from}")).or_default().push(finding.gpu);
            if finding.works_for < from && from.is_plain() && finding.coverage == Coverage::Served {
                dropped = Some(format!(" ({})", needed_toolkit(finding.works_for)));
            }
        }
    }
    let got = joined(gpus_from.iter().map(|(from, gpus)| format!("{from} for {}", dotted(gpus))), " and ");
    let why = match &example(findings).loss {
        Loss::Error(error) => format!("did not compile: {error}"),
        _ => format!("had {}", described(findings)),
    };
    let what = format!("was repaired with {got}{}, as it {why}", dropped.unwrap_or_default());
    Remark::new(Topic::Repaired, what, "nvcc-shim report has a rule that saves the second compile.")
}

/// Words the remark for a source that was built although it loses code, with the remedy that fits the case.
pub(super) fn lost(findings: &[&GpuLoss]) -> Remark {
    let GpuLoss { gpu, coverage, loss, works_for, repair_option, .. } = example(findings);
    let target = works_for.dotted();
    let remedy = match repair_option {
        _ if *coverage == Coverage::OutsidePolicy => format!(
            "The build named that GPU, and it now runs the policy's PTX. If you have one, add {} to the policy.",
            gpu.dotted()
        ),
        RepairOption::Blocked(RepairObstacle::LinkKeptEmptyBody) => {
            format!(
                "Its inputs have a body for {target}, and nvlink kept an empty one: use {INHERIT} for the whole build."
            )
        }
        _ if !works_for.is_plain() && works_for.sass_runs_on(*gpu) => {
            format!("Its #if needs {target}: put {target} in the policy, or in a [[rule]] for this file.")
        }
        RepairOption::Open(_) => {
            format!("It has a body for {target}: fix its #if, or use {INHERIT}, also in a [[rule]].")
        }
        RepairOption::Blocked(RepairObstacle::NoneRuns) => {
            format!("It has a body for {target}: do not launch it elsewhere, or fix its #if.")
        }
        RepairOption::Blocked(obstacle) => why_not_repaired(example(findings), obstacle),
    };
    let topic = match (coverage, loss) {
        (Coverage::OutsidePolicy, _) => Topic::EmptyOnLaterGpu,
        (_, Loss::Lines(_) | Loss::Lockstep(_) | Loss::Tie(_)) => Topic::LostLines,
        (_, Loss::Kernels(_) | Loss::Error(_)) => Topic::EmptyKernels,
    };
    Remark::new(topic, format!("has {}", described(findings)), remedy)
}

/// Words the error for a source whose compile the shim stops: what it would lose, and what would mend it.
pub(super) fn stopped(findings: &[&GpuLoss]) -> Remark {
    let finding = example(findings);
    let what = match finding.loss {
        Loss::Error(_) => format!("does not compile for {}", gpus(findings)),
        _ => format!("would have {}", described(findings)),
    };
    let reason = match &finding.repair_option {
        RepairOption::Blocked(obstacle) => why_not_repaired(finding, obstacle),
        _ => format!(
            "It works as compute_{}, but a call with -run or under on-conflict=error is never repaired. Use {INHERIT}.",
            finding.works_for
        ),
    };
    let if_harmless = match finding.loss {
        Loss::Error(_) => return Remark::new(Topic::Stopped, what, reason),
        Loss::Kernels(_) | Loss::Lines(_) => "the host picks its kernels by GPU, or that code is never needed there",
        Loss::Lockstep(_) | Loss::Tie(Tie::Lockstep(_)) => "its warps synchronise themselves, as with __syncwarp",
        Loss::Tie(Tie::TargetInMacro(_)) => "that macro need not agree with __CUDA_ARCH__",
    };
    let remedy = format!("{reason} If {if_harmless}, give the file a [[rule]] with on-conflict = \"force\".");
    Remark::new(Topic::Stopped, what, remedy)
}

/// Returns what to add to nvcc's error, for a source that compiles for other targets. It follows the file's name.
pub(super) fn error_stands(findings: &[&GpuLoss]) -> String {
    let GpuLoss { coverage, works_for, repair_option, .. } = example(findings);
    let compiles = format!("compiles for {}, but not for {}", works_for.dotted(), gpus(findings));
    match (repair_option, coverage) {
        (RepairOption::Blocked(obstacle @ (RepairObstacle::OtherLine(_) | RepairObstacle::CostsKernel(_))), _) => {
            format!("{compiles}. {}", why_not_repaired(example(findings), obstacle))
        }
        (_, Coverage::Served) => format!("{compiles}. Use {INHERIT} to compile it as the build would have."),
        _ => format!("{compiles}, which the policy adds. Use --on-conflict=try to leave that GPU out of such files."),
    }
}

pub(super) fn unchecked(why: &Unchecked) -> Remark {
    let what = shown(format!("was not checked for lost code, as {why}").as_bytes());
    Remark::new(Topic::Unchecked, what, format!("To be sure, use {INHERIT}."))
}

pub fn replayed_by_sccache() -> Remark {
    let what = "was not checked for lost code, as sccache ran nvcc's steps itself".into();
    Remark::new(Topic::Unchecked, what, "Take sccache out of the build, and use --launcher=sccache.")
}

/// Returns `k.cu:12`, with the path relative to the working directory if it lies below that.
pub(super) fn place(line: &SourceLine) -> String {
    let directory = std::env::current_dir().unwrap_or_default();
    format!("{}:{}", shown_path(line.file.strip_prefix(directory).unwrap_or(&line.file)), line.number)
}

/// Says what kept the shim from repairing a loss, and what the user can do.
fn why_not_repaired(finding: &GpuLoss, obstacle: &RepairObstacle) -> String {
    let works_for = finding.works_for;
    match obstacle {
        RepairObstacle::ListInSymbol(name) => {
            not_alone(works_for, format!("the name of {} holds the target list", shortened(name)))
        }
        RepairObstacle::ListInLine(line) => not_alone(works_for, format!("{} uses __CUDA_ARCH_LIST__", place(line))),
        RepairObstacle::OtherLine(line) => {
            not_alone(works_for, format!("{} would change too, and other files may rely on that", place(line)))
        }
        RepairObstacle::CostsKernel(name) => not_alone(works_for, format!("that would cost it {}", shortened(name))),
        RepairObstacle::LockstepAcrossFiles => {
            not_alone(works_for, "it shares device functions with other files".into())
        }
        RepairObstacle::Unknown(why) => not_alone(works_for, why.to_string()),
        RepairObstacle::FixedTarget => format!(
            "It works as compute_{works_for}, which neither a target that ends in a or f nor a one-step -dlto build can use. \
             Name plain {} in the policy or in a [[rule]], and compile LTO code with -dc.",
            finding.gpu.dotted()
        ),
        RepairObstacle::Dropped => format!("It works only as {}. Use such a toolkit.", dropped(works_for)),
        RepairObstacle::Failed(error) => format!(
            "It works as compute_{works_for}, but nvcc refuses that for this GPU ({error}). Use --on-conflict=keep, or fix its #if."
        ),
        RepairObstacle::NoneRuns | RepairObstacle::LinkKeptEmptyBody => format!(
            "It works as compute_{works_for}. Give the build {} through its own option, or leave that GPU out.",
            finding.gpu.dotted()
        ),
    }
}

fn not_alone(works_for: Target, reason: String) -> String {
    format!("It cannot be compiled as compute_{works_for} alone, as {reason}. Use {INHERIT} for the whole build.")
}

fn dropped(target: Target) -> String {
    format!("compute_{target}, and {}", needed_toolkit(target))
}

fn example<'a>(findings: &[&'a GpuLoss]) -> &'a GpuLoss {
    findings[findings.len() - 1]
}

fn gpus(findings: &[&GpuLoss]) -> String {
    dotted(&ascending(findings.iter().map(|finding| finding.gpu)))
}

/// Returns "1 kernel empty or missing on 9.0: k(int*)", or "lost the code at k.cu:12 on 9.0".
fn described(findings: &[&GpuLoss]) -> String {
    let loss = &example(findings).loss;
    if !matches!(loss, Loss::Kernels(_)) {
        return format!("lost {} on {}", short_description(loss), gpus(findings));
    }
    let mut kernels = BTreeSet::new();
    for finding in findings {
        if let Loss::Kernels(names) = &finding.loss {
            kernels.extend(names);
        }
    }
    format!("{} empty or missing on {}: {}", counted(kernels.len(), "kernel"), gpus(findings), short_description(loss))
}

/// Returns a few words that name a loss: its error, its first kernel or its line.
fn short_description(loss: &Loss) -> String {
    match loss {
        Loss::Error(error) => error.clone(),
        Loss::Kernels(names) => names.first().map(|name| shortened(name)).unwrap_or_default(),
        Loss::Lines(line) => format!("the code at {}", place(line)),
        Loss::Lockstep(code) => format!("the lockstep warps that {} may need", place(&code.line)),
        Loss::Tie(tie) => format!("the build's architecture ({tie})"),
    }
}
