//! What the shim may do with a call. This is settled once, before nvcc starts.

use crate::plan::Plan;
use crate::settings::{Mode, Threads};
use crate::shim::request::Call;

#[derive(Clone, Copy, Debug)]
pub struct Handling {
    pub style: Style,
    /// Some GPU gets another `__CUDA_ARCH__` than the build would have given it, and the result is to be checked.
    pub compares: bool,
    pub on_loss: OnLoss,
    pub on_error: OnError,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// The shim becomes nvcc.
    Exec,
    /// It waits for nvcc, which runs once.
    Watch,
    /// It may run nvcc again, and so holds back its messages until it knows which attempt counts.
    MayRetry,
}

/// What becomes of a file that loses code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnLoss {
    /// Nothing is compared.
    Ignore,
    /// The user is warned.
    Tell,
    /// The settings forbid a repair, or the call cannot be repeated.
    Stop,
    /// The file is repaired if it can be. Otherwise the user is warned.
    RepairOrTell,
    /// The file is repaired if it can be. Otherwise the compile stops.
    Repair,
}

/// What follows an error that cannot be repaired.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnError {
    Fail,
    /// `on-conflict=try`.
    GiveUpTargets,
}

impl Handling {
    /// Decides whether the shim execs nvcc, waits for it or may run it again, and what it does about losses and errors.
    pub fn of(call: &Call, plan: &Plan) -> Self {
        let tries = call.mode() == Some(Mode::Try) && call.invocation.is_repeatable();
        let on_error = if tries { OnError::GiveUpTargets } else { OnError::Fail };
        let on_loss = on_loss(call);
        let compares = on_loss != OnLoss::Ignore && changes_an_architecture(call, plan);
        let style = if tries || (compares && matches!(on_loss, OnLoss::Repair | OnLoss::RepairOrTell)) {
            Style::MayRetry
        } else if compares || must_outlive_nvcc(call, on_loss) {
            Style::Watch
        } else {
            Style::Exec
        };
        Self { style, compares, on_loss, on_error }
    }

    /// Returns true if what nvcc makes may be thrown away, even though it succeeds.
    pub fn may_discard_output(self) -> bool {
        self.compares || self.style == Style::MayRetry
    }
}

/// Returns true if the compile that a `--dryrun` call stands for would be checked for lost code.
pub fn would_compare(call: &Call, plan: &Plan) -> bool {
    !needs_no_check(call) && changes_an_architecture(call, plan)
}

/// A configure step throws its output away, and a rule with `force` has accepted any loss.
fn needs_no_check(call: &Call) -> bool {
    call.invocation.configures() || call.rule_mode() == Some(Mode::Force)
}

/// Returns what the settings and the kind of call allow the shim to do about lost code.
fn on_loss(call: &Call) -> OnLoss {
    if call.invocation.is_dry_run || needs_no_check(call) {
        return OnLoss::Ignore;
    }
    if !call.context.settings.repairs() {
        return if call.has_journal() && call.has_lasting_output() { OnLoss::Tell } else { OnLoss::Ignore };
    }
    match call.mode() {
        Some(Mode::Keep) if call.invocation.is_repeatable() => OnLoss::RepairOrTell,
        Some(Mode::Force | Mode::Keep) => OnLoss::Tell,
        Some(Mode::Error) => OnLoss::Stop,
        _ if call.invocation.is_repeatable() => OnLoss::Repair,
        _ => OnLoss::Stop,
    }
}

/// Returns true if any GPU's `__CUDA_ARCH__` may differ from what the build would have given it.
fn changes_an_architecture(call: &Call, plan: &Plan) -> bool {
    if plan.unchanged || call.invocation.sources.is_empty() {
        return false;
    }
    let Ok(asked) = call.asked() else { return true };
    plan.wanted.meant_gpus().into_iter().any(|gpu| match plan.built.picked(gpu) {
        Some(image) => asked.is_silent() || asked.baseline(gpu, image.from).is_some(),
        None => false,
    })
}

/// Returns true if the shim has work to do after nvcc ends, and so cannot exec it.
fn must_outlive_nvcc(call: &Call, on_loss: OnLoss) -> bool {
    let records_its_output = call.invocation.phase.makes_code() && call.has_journal();
    let checks_a_link = on_loss != OnLoss::Ignore && call.link_inputs.len() > 1;
    // Even a compile for one target holds its core, so that others do not take that for idle.
    let holds_cores = call.threads == Some(Threads::Auto);
    records_its_output || checks_a_link || holds_cores || call.needs_ccache_key() || call.may_be_mended()
}
