//! A call that the shim waits for: attempt, evidence and outcome, until an attempt is final.

use std::convert::Infallible;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use super::attempt::ccache::{self, Reuse};
use super::attempt::{Attempt, Compiler, Ending, Outputs, Share, ran_out_of_memory};
use super::diagnostics::{self, Conclusion, MendResult};
use super::evidence::{Evidence, Examiner, GpuLoss, MachineFailure, Queries};
use super::outcome::{Outcome, Treatment, decide, treatment};
use super::request::{Call, ShimError};
use super::targets::{self, Handling, OnError, Style};
use crate::journal::Cost;
use crate::mend::Mending;
use crate::os::janitor::Janitor;
use crate::os::supervise::Supervisor;
use crate::os::{self, usage};
use crate::plan::{Plan, Step};
use crate::schedule::{Concurrency, Ledger};

/// The attempt that counts so far, and how the call came to it.
struct Progress {
    attempt: Attempt,
    evidence: Evidence,
    /// The findings of earlier attempts that this one repairs.
    repaired: Vec<GpuLoss>,
    first_error: Option<String>,
    is_stopped: bool,
    /// What cut the check short.
    machine_failure: Option<MachineFailure>,
    waited_for_memory: Duration,
    /// The attempt has failed, and these remedies may mend that.
    next_mending: Option<Mending>,
}

impl Progress {
    fn ran_out_of_memory(&self) -> bool {
        match &self.machine_failure {
            Some(machine_failure) => {
                machine_failure.exit.is_some_and(|exit| ran_out_of_memory(exit, &machine_failure.messages))
            }
            None => ran_out_of_memory(self.attempt.exit, &self.attempt.messages.stderr),
        }
    }
}

/// Runs nvcc as a child, checks and repairs its work, delivers the output, and exits with the resulting status.
pub fn run(mut call: Call, plan: Plan, handling: Handling) -> Result<Infallible, ShimError> {
    let start = Instant::now();
    let supervisor = Supervisor::start()?;
    let outputs = Outputs::of(&call.invocation);
    let janitor = if handling.may_discard_output() { Some(Janitor::start(|| outputs.withdraw())?) } else { None };
    if handling.style == Style::Watch {
        diagnostics::warnings(&call, &plan).into_iter().for_each(os::warn);
    }

    let mut progress =
        Job { call: &call, handling, supervisor: &supervisor, outputs: &outputs }.run_within_memory(plan)?;
    while let Some(mending) = progress.as_mut().and_then(|progress| progress.next_mending.take()) {
        drop(progress);
        call.mend(mending);
        let job = Job { call: &call, handling, supervisor: &supervisor, outputs: &outputs };
        progress = job.run_within_memory(call.plan(&Step::default())?)?;
    }
    let Some(mut progress) = progress else { supervisor.finish(supervisor.interruption().unwrap_or_else(failure)) };

    // What a signal kept from being checked or repaired must not pass for finished.
    let interruption = if handling.may_discard_output() { supervisor.interruption() } else { None };
    let cut_short = interruption.or(progress.machine_failure.as_ref().map(status_after));
    if cut_short.is_some() {
        progress.evidence = Evidence::default();
    }
    let mut status = cut_short.unwrap_or(if progress.is_stopped { failure() } else { progress.attempt.exit.status });
    if let Err(cause) = deliver(&mut progress.attempt, status, &supervisor) {
        os::say(format_args!("cannot write nvcc's output: {cause}"));
        status = failure();
    }
    if handling.may_discard_output() && !status.success() {
        if matches!(progress.attempt.ending, Ending::MachineFailure) { outputs.withdraw() } else { outputs.remove() }
    }
    if let Some(janitor) = janitor {
        janitor.dismiss();
    }
    if let (Some(machine_failure), None) = (&progress.machine_failure, interruption) {
        tell_machine_failure(&call, machine_failure);
    }
    conclude(Job { call: &call, handling, supervisor: &supervisor, outputs: &outputs }, &progress, status, start);
    // Its mending may hold temporary files.
    drop(call);
    supervisor.finish(status)
}

struct Job<'a> {
    call: &'a Call<'a>,
    handling: Handling,
    supervisor: &'a Supervisor,
    outputs: &'a Outputs,
}

impl Job<'_> {
    /// Like [`Self::run`], but a call that is killed for memory runs once more, alone.
    fn run_within_memory(&self, plan: Plan) -> Result<Option<Progress>, ShimError> {
        let progress = self.run(plan, Concurrency::Shared)?;
        if !self.call.waits_for_memory() || !progress.as_ref().is_some_and(Progress::ran_out_of_memory) {
            return Ok(progress);
        }
        os::warn(format_args!("{} ran out of memory, so it is compiled again, alone.", self.call.invocation.name()));
        // Its files must be gone before the next attempt takes their hidden names.
        drop(progress);
        self.run(self.call.plan(&Step::default())?, Concurrency::Exclusive)
    }

    /// Takes the call's share of memory and cores, and runs its attempts. Returns `None` if a signal ended the wait.
    fn run(&self, plan: Plan, concurrency: Concurrency) -> Result<Option<Progress>, ShimError> {
        let Self { call, handling, supervisor, outputs } = *self;
        let ledger = if call.waits_for_memory() { Ledger::open(&call.context.environment) } else { None };
        let claim = ledger.as_ref().and_then(|ledger| ledger.claim(concurrency, supervisor));
        if ledger.is_some() && supervisor.interruption().is_some() {
            return Ok(None);
        }
        let cores = if concurrency == Concurrency::Exclusive { Share::default() } else { Share::take(call, &plan) };
        let queries = Queries::new(call, supervisor);
        let compiler = Compiler::new(call, supervisor, outputs, handling, cores);
        let examiner = Examiner::new(call, &queries, handling);
        let progress = Pipeline { call, handling, supervisor, queries: &queries, compiler, examiner }.settle(plan)?;
        if let (Some(ledger), Ending::Compiled) = (&ledger, &progress.attempt.ending) {
            ledger.report_peak(usage::peak_memory_of_children());
        }
        let waited_for_memory = claim.map_or(Duration::ZERO, |claim| claim.waited);
        Ok(Some(Progress { machine_failure: queries.into_machine_failure(), waited_for_memory, ..progress }))
    }
}

struct Pipeline<'a> {
    call: &'a Call<'a>,
    handling: Handling,
    supervisor: &'a Supervisor,
    queries: &'a Queries<'a>,
    compiler: Compiler<'a>,
    examiner: Examiner<'a>,
}

impl Pipeline<'_> {
    /// Compiles, examines the result, and compiles again for as long as the decision is to retry.
    fn settle(self, first: Plan) -> Result<Progress, ShimError> {
        let attempt = self.compiler.attempt(Step::default(), first, 0)?;
        let first_error = match &attempt.ending {
            Ending::CompilerError(error) | Ending::LinkerError(error) => Some(error.clone()),
            Ending::Compiled | Ending::MachineFailure => None,
        };
        let may_fall_back = first_error.is_some() && self.handling.on_error == OnError::GiveUpTargets;
        let fallbacks = if may_fall_back { targets::fallbacks(self.call) } else { Vec::new() };
        let next_mending =
            first_error.as_ref().and_then(|_| self.call.mending_after(&attempt.plan, &attempt.messages.stderr));
        let evidence = if next_mending.is_some() { Evidence::default() } else { self.examiner.examine(&attempt) };
        let mut progress = Progress {
            attempt,
            evidence,
            repaired: Vec::new(),
            first_error,
            is_stopped: false,
            machine_failure: None,
            waited_for_memory: Duration::ZERO,
            next_mending,
        };
        if progress.next_mending.is_some() {
            return Ok(progress);
        }
        let mut attempts_kept = 1;
        while self.queries.machine_failure().is_none() && self.supervisor.interruption().is_none() {
            match decide(
                &progress.attempt.step,
                &progress.attempt.ending,
                &progress.evidence,
                self.handling,
                &fallbacks,
            ) {
                Outcome::Final => break,
                Outcome::Stop => return Ok(Progress { is_stopped: true, ..progress }),
                Outcome::Retry(step) => self.retry(step, &mut progress, &mut attempts_kept)?,
            }
        }
        Ok(progress)
    }

    /// Compiles another step. It takes the place of the progress's attempt, unless it is a repair that cannot be kept.
    fn retry(&self, step: Step, progress: &mut Progress, attempts_kept: &mut usize) -> Result<(), ShimError> {
        let adds_repairs = step.repairs.len() > progress.attempt.step.repairs.len();
        let plan = self.call.plan(&step)?;
        self.compiler.remove_intermediates(&progress.attempt)?;
        let next = self.compiler.attempt(step, plan, *attempts_kept)?;
        if adds_repairs && let Some(obstacle) = self.examiner.obstacle_in(&next, &progress.attempt) {
            self.compiler.remove_intermediates(&next)?;
            progress.evidence.block_repairs(&obstacle);
            return Ok(());
        }
        let findings = std::mem::take(&mut progress.evidence.findings);
        let repaired = findings
            .into_iter()
            .filter(|finding| matches!(treatment(finding, self.handling.on_loss), Treatment::Repaired(_)));
        progress.repaired.extend(repaired);
        progress.repaired.retain(|finding| next.step.repairs_gpu(finding.gpu));
        progress.evidence = self.examiner.examine(&next);
        progress.attempt = next;
        *attempts_kept += 1;
        Ok(())
    }
}

/// Gives the user nvcc's messages, and its files if the call has succeeded.
fn deliver(attempt: &mut Attempt, status: ExitStatus, supervisor: &Supervisor) -> std::io::Result<()> {
    // With `-o /dev/stdout`, what nvcc has printed is the output.
    if attempt.ending == Ending::Compiled && !status.success() {
        attempt.messages.discard_stdout();
    }
    let printed = attempt.messages.release();
    if status.success() { printed.and_then(|()| attempt.files.put_back(supervisor)) } else { Ok(()) }
}

/// Tells the user how the call ended, and writes its record to the journals.
fn conclude(job: Job, progress: &Progress, status: ExitStatus, start: Instant) {
    let Job { call, handling, supervisor, .. } = job;
    let cpu_time = usage::cpu_time();
    let cost = Cost {
        milliseconds: start.elapsed().as_millis() as u64,
        cpu_milliseconds: cpu_time.as_millis() as u64,
        check_cpu_milliseconds: cpu_time.saturating_sub(progress.attempt.cpu_time + call.mending.cpu_time).as_millis()
            as u64,
        waited_milliseconds: progress.waited_for_memory.as_millis() as u64,
        peak_memory: usage::peak_memory_of_children(),
    };
    let conclusion = Conclusion {
        call,
        handling,
        attempt: &progress.attempt,
        evidence: &progress.evidence,
        repaired: &progress.repaired,
        first_error: progress.first_error.as_deref(),
        has_failed: !status.success(),
        was_interrupted: supervisor.interruption().is_some(),
        cost,
    };
    let record = conclusion.record();
    conclusion.tell(&record);
    let subjects = call.invocation.subjects().into_iter().map(|file| call.absolute(file));
    let result = if progress.attempt.ending == Ending::Compiled { MendResult::Compiled } else { MendResult::Failed };
    diagnostics::tell_mending(&call.mending, subjects.collect(), result, call.journals());
    if !record.failed {
        ccache::set_reuse(call, if record.fails_strict() { Reuse::Refused } else { Reuse::Allowed });
    }
    diagnostics::append(call, record);
}

fn tell_machine_failure(call: &Call, machine_failure: &MachineFailure) {
    let _ = os::signals::surviving_failed_writes(|| std::io::stderr().write_all(&machine_failure.messages));
    os::say(format_args!(
        "error: the check of {} was cut short by a kill, or a lack of memory or disk space. Compile it again.",
        call.invocation.name()
    ));
}

fn status_after(machine_failure: &MachineFailure) -> ExitStatus {
    machine_failure.exit.map_or_else(failure, |exit| exit.status)
}

fn failure() -> ExitStatus {
    ExitStatus::from_raw(1 << 8)
}
