//! The facts of a call that the shim has waited for, as a record and as messages.

use super::{loss_remarks, plan_remarks, record};
use crate::arch::Image;
use crate::journal::{CheckResult, Cost, LostCode, Record};
use crate::os::{self, Bytes};
use crate::plan::{Remark, Topic};
use crate::shim::attempt::{self, Attempt, Ending};
use crate::shim::evidence::{Coverage, Evidence, GpuLoss, Loss, Unchecked};
use crate::shim::outcome::{Treatment, treatment};
use crate::shim::request::Call;
use crate::shim::targets::{Handling, OnLoss, Style};

pub struct Conclusion<'a> {
    pub call: &'a Call<'a>,
    pub handling: Handling,
    /// The attempt that the user gets, and the evidence on it.
    pub attempt: &'a Attempt,
    pub evidence: &'a Evidence,
    /// The findings of earlier attempts that this one repairs.
    pub repaired: &'a [GpuLoss],
    /// The error with which the policy's own targets failed.
    pub first_error: Option<&'a str>,
    pub has_failed: bool,
    pub was_interrupted: bool,
    pub cost: Cost,
}

impl Conclusion<'_> {
    /// Returns the journal's record of the call: its plan, its cost, its error, and what the check found and repaired.
    pub fn record(&self) -> Record {
        let mut record = record::planned_record(self.call, &self.attempt.plan);
        record.failed = self.has_failed;
        record.interrupted = self.has_failed && self.was_interrupted;
        record.cost = Some(self.cost);
        if let Ending::CompilerError(error) | Ending::LinkerError(error) = &self.attempt.ending {
            record.error = Some(error.clone());
        }
        if self.call.has_journal() && (self.has_failed || !self.attempt.messages.stderr.is_empty()) {
            let toolkit = self.call.context.nvcc.version(&self.call.context.environment).unwrap_or_default();
            record.cause =
                attempt::cause(self.attempt.exit, &self.attempt.messages.stderr, &self.attempt.plan.arguments, toolkit);
        }
        if self.attempt.step.gives_up_targets()
            && let Some(error) = self.first_error
        {
            record.first_error = Some(error.into());
            for remark in record.remarks.iter_mut().filter(|remark| remark.topic == Topic::OtherTargets) {
                remark.what += &format!(" ({error})");
            }
        }
        if self.has_failed {
            record
                .remarks
                .extend(self.remarks_by_source(&self.with_treatment(Treatment::Stopped), loss_remarks::stopped));
            return record;
        }
        self.record_repairs(&mut record);
        self.record_check(&mut record);
        record
    }

    /// Prints what has not been said before nvcc ran.
    pub fn tell(&self, record: &Record) {
        if self.has_failed {
            return self.tell_failure(record);
        }
        let has_held_warnings = self.handling.style == Style::MayRetry;
        if has_held_warnings {
            self.call.warnings.iter().for_each(os::warn);
        }
        for remark in &record.remarks {
            let is_news = match remark.topic {
                Topic::EmptyKernels | Topic::LostLines | Topic::Repaired => true,
                // A compiler that wrote nothing has left nothing to worry about.
                Topic::Unchecked => self.evidence.unchecked.iter().any(|(_, why)| *why != Unchecked::NoOutput),
                topic => has_held_warnings && topic.is_told_at_once(),
            };
            if is_news {
                os::warn(plan_remarks::line_for(self.call, remark));
            }
        }
    }

    /// Prints why the shim stopped the compile, or why it could not repair nvcc's error.
    fn tell_failure(&self, record: &Record) {
        for remark in record.remarks.iter().filter(|remark| remark.topic == Topic::Stopped) {
            os::say(format_args!("error: {}", plan_remarks::line_for(self.call, remark)));
        }
        let standing_errors = self.with_treatment(Treatment::Lost);
        if matches!(self.attempt.ending, Ending::CompilerError(_)) && !standing_errors.is_empty() {
            os::say(format_args!("{} {}", self.call.invocation.name(), loss_remarks::error_stands(&standing_errors)));
        }
    }

    /// Adds to the record which virtual architecture each repaired GPU got, and why.
    fn record_repairs(&self, record: &mut Record) {
        let repairs = &self.attempt.step.repairs;
        record.repairs = repairs.iter().map(|repair| (Image::sass(repair.gpu), Image::ptx(repair.from))).collect();
        if let (Ok(asked), Ok(release)) = (self.call.asked(), self.call.release()) {
            record.is_guess = repairs
                .iter()
                .any(|repair| asked.inherited(repair.gpu).map(|from| release.nearest(from)) != Some(repair.from));
        }
        record.remarks.extend(self.remarks_by_source(&Vec::from_iter(self.repaired), loss_remarks::repaired));
    }

    /// Adds to the record what the check found: the code that is lost, what it could not look at, and its result.
    fn record_check(&self, record: &mut Record) {
        if let Some(digests) = &self.evidence.digests {
            record.set_digests(digests.iter().copied());
        }
        let (later, lost): (Vec<_>, Vec<_>) =
            self.evidence.findings.iter().partition(|finding| finding.coverage == Coverage::OutsidePolicy);
        record.lost = lost.iter().copied().map(lost_code).collect();
        record.remarks.extend(self.remarks_by_source(&lost, loss_remarks::lost));
        record.remarks.extend(self.remarks_by_source(&later, loss_remarks::lost));
        for (source, why) in &self.evidence.unchecked {
            record.remarks.push(self.about(*source, loss_remarks::unchecked(why)));
        }
        if self.handling.on_loss == OnLoss::Ignore || !self.call.makes_device_code() {
            return;
        }
        record.check = Some(if !lost.is_empty() {
            CheckResult::Lost
        } else if !self.evidence.unchecked.is_empty() {
            CheckResult::Unchecked
        } else if !record.repairs.is_empty() {
            CheckResult::Repaired
        } else {
            CheckResult::Clean
        });
    }

    fn with_treatment(&self, wanted: Treatment) -> Vec<&GpuLoss> {
        self.evidence.findings.iter().filter(|finding| treatment(finding, self.handling.on_loss) == wanted).collect()
    }

    /// Makes one remark for each source's findings, in the words that `words` gives.
    fn remarks_by_source(&self, findings: &[&GpuLoss], words: fn(&[&GpuLoss]) -> Remark) -> Vec<Remark> {
        let groups = findings.chunk_by(|one, other| one.source == other.source);
        let link_output = self.call.invocation.link_output();
        groups.map(|group| self.about(group[0].source.or(Some(link_output)), words(group))).collect()
    }

    /// In a call with several sources, a remark names the one that it is about.
    fn about(&self, source: Option<Bytes>, remark: Remark) -> Remark {
        if self.call.invocation.sources.len() < 2 {
            return remark;
        }
        Remark { source: source.map(|source| Record::text_of(&self.call.absolute(source))), ..remark }
    }
}

/// Turns a loss into the form that the journal stores.
fn lost_code(finding: &GpuLoss) -> LostCode {
    let (count, kernel, line) = match &finding.loss {
        Loss::Kernels(names) => (names.len(), names.first().cloned(), None),
        Loss::Lines(line) => (0, None, Some(loss_remarks::place(line))),
        Loss::Lockstep(code) => (0, None, Some(loss_remarks::place(&code.line))),
        Loss::Tie(tie) => (0, None, Some(tie.to_string())),
        Loss::Error(_) => (0, None, None),
    };
    let unit = finding.unit.map(Record::digest_text);
    LostCode { unit, gpu: Image::sass(finding.gpu), count, kernel: kernel.unwrap_or_default(), line }
}
