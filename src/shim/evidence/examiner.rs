//! Gathering the evidence on one attempt, for each source and each GPU.

use super::findings::{Coverage, Evidence, GpuLoss, Loss, RepairObstacle, RepairOption, Unchecked};
use super::gpu_loss::loss_on;
use super::queries::Queries;
use super::repair::{Case, symbol_with_another_list};
use super::source::Source;
use super::units;
use crate::arch::{Image, Kind, Target};
use crate::binary::{Depth, Role, Unit};
use crate::causes;
use crate::plan::BuildTargets;
use crate::shim::attempt::{Attempt, Ending};
use crate::shim::request::Call;
use crate::shim::targets::{Handling, OnError, OnLoss, virtual_architectures};
use crate::verdict::{idle_kernels, lost_in_link};

pub struct Examiner<'a> {
    call: &'a Call<'a>,
    queries: &'a Queries<'a>,
    handling: Handling,
    sources: Vec<Source<'a>>,
}

/// A loss, and a virtual architecture for which the source has the code.
type Lost = (Loss, Target);

impl<'a> Examiner<'a> {
    pub fn new(call: &'a Call, queries: &'a Queries<'a>, handling: Handling) -> Self {
        let sources = call.invocation.sources.iter().map(|name| Source::new(name, &call.invocation, queries));
        Self { call, queries, handling, sources: sources.collect() }
    }

    /// Collects the evidence on one attempt: what its output lost, or which new target its error comes from.
    pub fn examine(&self, attempt: &Attempt) -> Evidence {
        match attempt.ending {
            Ending::Compiled if self.call.has_lasting_output() => self.examine_output(attempt),
            // `-M` and `-E` make no code, but can fail on an `#error`. A probe must get the answer for its targets.
            Ending::CompilerError(_) if !self.call.invocation.configures() => self.examine_error(attempt),
            _ => Evidence::default(),
        }
    }

    /// Returns why a repair that has been compiled cannot take the place of the attempt before it.
    pub fn obstacle_in(&self, repaired: &Attempt, before: &Attempt) -> Option<RepairObstacle> {
        match &repaired.ending {
            Ending::Compiled => symbol_with_another_list(self.call, before, repaired).map(RepairObstacle::ListInSymbol),
            Ending::CompilerError(error) | Ending::LinkerError(error) => Some(RepairObstacle::Failed(error.clone())),
            Ending::MachineFailure => None,
        }
    }

    /// Reads what a successful call made, notes the digests of its units, and looks for code that its sources or links
    /// lost.
    fn examine_output(&self, attempt: &Attempt) -> Evidence {
        let mut evidence = Evidence::default();
        let checks = self.handling.on_loss != OnLoss::Ignore;
        if !checks && !self.call.has_journal() {
            return evidence;
        }
        let outputs = self.call.invocation.outputs();
        if !outputs.is_empty() && outputs.iter().all(|output| !attempt.files.place_of(output).exists()) {
            if self.handling.compares {
                evidence.unchecked.push((None, Unchecked::NoOutput));
            }
            return evidence;
        }
        let made = units::made_by(self.call, &attempt.files);
        match &made {
            Ok(units) => evidence.digests = Some(units.iter().filter_map(|unit| unit.digest).collect()),
            Err(cause) if checks && self.call.link_inputs.len() > 1 => {
                evidence.unchecked.push((None, Unchecked::Unreadable(cause.clone())));
            }
            // The sources can still be compared, as nvcc can be asked for their PTX.
            Err(_) => {}
        }
        if checks {
            let units = made.unwrap_or_default();
            let (links, compiled): (Vec<_>, Vec<_>) = units.into_iter().partition(|unit| unit.role == Role::DeviceLink);
            self.compare_sources(attempt, &compiled, &mut evidence);
            evidence.findings.extend(links.iter().flat_map(|link| self.losses_in_link(attempt, link, &compiled)));
        }
        evidence
    }

    /// Adds to `evidence` what each source loses on each GPU, against what the build's own targets would have given
    /// that GPU.
    fn compare_sources(&self, attempt: &Attempt, units: &[Unit], evidence: &mut Evidence) {
        if attempt.plan.unchanged || self.sources.is_empty() {
            return;
        }
        let Ok(asked) = self.call.asked() else { return evidence.unchecked.push((None, Unchecked::UnknownToolkit)) };
        // The units come in the order of the sources, unless the output also holds others.
        let units = if units.len() == self.sources.len() { units } else { &[] };
        for (source, unit) in self.sources.iter().zip(units) {
            source.learn_unit(unit);
        }
        for (index, source) in self.sources.iter().enumerate() {
            if let Some(paths) = &attempt.files_read {
                source.learn_files_read(&virtual_architectures(&attempt.plan), paths);
            }
            let mut findings = Vec::new();
            let mut first_unchecked = None;
            for (gpu, image) in unrepaired_gpus(attempt) {
                match loss_against_the_build(self.call, &asked, source, gpu, image.from) {
                    Ok(lost) => {
                        findings.extend(lost.map(|lost| self.finding(attempt, &asked, source, (gpu, image), lost)))
                    }
                    Err(unchecked) => first_unchecked = first_unchecked.or(Some(unchecked)),
                }
            }
            if self.call.has_journal() {
                findings.extend(losses_on_later_gpus(attempt, &asked, source));
            }
            let unit = units.get(index).and_then(|unit| unit.digest);
            evidence.findings.extend(findings.into_iter().map(|finding| GpuLoss { unit, ..finding }));
            evidence.unchecked.extend(first_unchecked.map(|unchecked| (Some(source.name), unchecked)));
        }
    }

    /// Finds the GPUs whose new target makes a source fail to compile, and whether an architecture of the build's would
    /// work.
    ///
    /// nvcc does not say for which target it failed, so each is compiled alone.
    fn examine_error(&self, attempt: &Attempt) -> Evidence {
        let mut evidence = Evidence::default();
        let may_give_up = self.handling.on_error == OnError::GiveUpTargets;
        if attempt.plan.unchanged || !(self.handling.compares || may_give_up) || self.call.invocation.reads_stdin() {
            return evidence;
        }
        let Ok(asked) = self.call.asked() else { return evidence };
        for source in &self.sources {
            for (gpu, image) in unrepaired_gpus(attempt) {
                // An error that the build's own targets have too is the user's, and most errors are.
                let works_for = compiling_architecture(&asked, source, gpu, image.from);
                if works_for.is_none() && !may_give_up {
                    continue;
                }
                let Some(error) = self.queries.error_for(source.name, image) else { continue };
                evidence.failing.push(image.from);
                // A dropped architecture was tried only as far as PTX, which shows nothing about an error of ptxas.
                let is_shown_to_work = |&works_for: &Target| {
                    let is_dropped = self.call.release().is_ok_and(|release| release.nearest(works_for) != works_for);
                    !is_dropped || !causes::is_ptxas_error_on_any_target(&error)
                };
                if let Some(works_for) = works_for.filter(is_shown_to_work) {
                    let lost = (Loss::Error(error), works_for);
                    evidence.findings.push(self.finding(attempt, &asked, source, (gpu, image), lost));
                }
            }
        }
        if virtual_architectures(&attempt.plan).iter().all(|from| evidence.failing.contains(from)) {
            evidence.failing.clear();
        }
        evidence
    }

    /// Describes what `source` loses on one GPU, and works out whether a repair is open.
    fn finding(
        &self,
        attempt: &Attempt,
        asked: &BuildTargets,
        source: &Source,
        (gpu, image): (Target, Image),
        lost: Lost,
    ) -> GpuLoss {
        let (call, queries, sources, (loss, works_for)) = (self.call, self.queries, &self.sources, lost);
        let case =
            Case { call, asked, queries, attempt, sources, source, gpu, own: image.from, loss: &loss, works_for };
        let repair_option = case.repair_option();
        let coverage = match (asked.serving(gpu), asked.inherited(gpu)) {
            (Some(_), _) => Coverage::Served,
            (None, Some(_)) => Coverage::AboveTheBuilds,
            (None, None) => Coverage::Unforeseen,
        };
        GpuLoss { source: Some(source.name), unit: None, gpu, coverage, loss, works_for, repair_option }
    }

    /// Returns the kernels that a device link left empty for a GPU, although one of its inputs had a body for them.
    fn losses_in_link(&self, attempt: &Attempt, link: &Unit, compiled: &[Unit]) -> Vec<GpuLoss> {
        if link.opened().all(|code| idle_kernels(code).next().is_none()) {
            return Vec::new();
        }
        let inputs = [compiled, &units::taken_in(self.call, Depth::Kernels)].concat();
        let mut findings = Vec::new();
        for gpu in attempt.plan.wanted.meant_gpus() {
            if let Some((kernels, works_for)) = lost_in_link(link, &inputs, gpu) {
                findings.push(GpuLoss {
                    source: None,
                    unit: link.digest,
                    gpu,
                    coverage: Coverage::Served,
                    loss: Loss::Kernels(kernels),
                    works_for,
                    repair_option: RepairOption::Blocked(RepairObstacle::LinkKeptEmptyBody),
                });
            }
        }
        findings
    }
}

/// Returns each GPU of the policy that still has its first architecture, with the image that it would run.
fn unrepaired_gpus(attempt: &Attempt) -> impl Iterator<Item = (Target, Image)> {
    let gpus = attempt.plan.wanted.meant_gpus().into_iter().filter(|&gpu| !attempt.step.repairs_gpu(gpu));
    gpus.filter_map(|gpu| Some((gpu, attempt.plan.built.picked(gpu)?)))
}

/// Returns what a source loses when `gpu` gets the virtual architecture `own`, and an architecture that has that code.
fn loss_against_the_build(
    call: &Call,
    asked: &BuildTargets,
    source: &Source,
    gpu: Target,
    own: Target,
) -> Result<Option<Lost>, Unchecked> {
    if let Some(baseline) = asked.baseline(gpu, own) {
        return Ok(loss_on(call, asked, source, gpu, baseline, own)?.map(|loss| (loss, baseline)));
    }
    if !asked.is_silent() || !source.may_have_idle_kernels(own) {
        return Ok(None);
    }
    // A guess may be a target that the source was never written for, so one that cannot be compared is no evidence.
    for guess in asked.guesses(gpu).into_iter().filter(|&guess| guess != own) {
        if let Ok(Some(loss)) = source.loss_of_kernels(guess, own) {
            return Ok(Some((loss, guess)));
        }
    }
    Ok(None)
}

/// Returns a virtual architecture, other than the GPU's own, for which the source compiles.
fn compiling_architecture(asked: &BuildTargets, source: &Source, gpu: Target, own: Target) -> Option<Target> {
    let mut candidates = Vec::from_iter(asked.baseline(gpu, own));
    if asked.serving(gpu).is_none() {
        candidates.extend(asked.guesses(gpu));
    }
    candidates.into_iter().find(|&from| from != own && source.compiles_for(from))
}

/// Returns the kernels that are empty on GPUs which the build names, and which the policy leaves to its PTX.
fn losses_on_later_gpus(attempt: &Attempt, asked: &BuildTargets, source: &Source) -> Vec<GpuLoss> {
    let policys_gpus = attempt.plan.wanted.meant_gpus();
    let mut findings = Vec::new();
    for gpu in asked.sass_gpus().into_iter().filter(|gpu| !policys_gpus.contains(gpu)) {
        let Some(ptx) = attempt.plan.built.picked(gpu).filter(|image| image.kind == Kind::Ptx) else { continue };
        let Some(builds) = asked.baseline(gpu, ptx.from) else { continue };
        if source.may_have_idle_kernels(ptx.from)
            && let Ok(Some(loss)) = source.loss_of_kernels(builds, ptx.from)
        {
            findings.push(GpuLoss {
                source: Some(source.name),
                unit: None,
                gpu,
                coverage: Coverage::OutsidePolicy,
                loss,
                works_for: builds,
                repair_option: RepairOption::Blocked(RepairObstacle::NoneRuns),
            });
        }
    }
    findings
}
