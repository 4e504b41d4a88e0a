use super::*;
use crate::shim::targets::Style;

const AMPERE: Target = Target::plain(80);
const HOPPER: Target = Target::plain(90);
const OPEN: RepairOption = RepairOption::Open(AMPERE);
const BLOCKED: RepairOption = RepairOption::Blocked(RepairObstacle::FixedTarget);
const HAND_OVER: RepairOption = RepairOption::Blocked(RepairObstacle::CostsKernel(String::new()));
const ERROR: Ending = Ending::CompilerError(String::new());
const LINK_ERROR: Ending = Ending::LinkerError(String::new());

fn finding(coverage: Coverage, repair_option: RepairOption) -> GpuLoss {
    let loss = Loss::Error(String::new());
    GpuLoss { source: None, unit: None, gpu: HOPPER, coverage, loss, works_for: AMPERE, repair_option }
}

#[test]
fn each_row_of_the_manual() {
    for (coverage, repair_option, on_loss, expected) in [
        (Coverage::Served, OPEN, OnLoss::Repair, Treatment::Repaired(AMPERE)),
        (Coverage::Served, HAND_OVER, OnLoss::Repair, Treatment::Stopped),
        (Coverage::Served, BLOCKED, OnLoss::Repair, Treatment::Stopped),
        (Coverage::Served, OPEN, OnLoss::Stop, Treatment::Stopped),
        (Coverage::Served, BLOCKED, OnLoss::Tell, Treatment::Lost),
        (Coverage::Served, OPEN, OnLoss::RepairOrTell, Treatment::Repaired(AMPERE)),
        (Coverage::Served, BLOCKED, OnLoss::RepairOrTell, Treatment::Lost),
        (Coverage::AboveTheBuilds, OPEN, OnLoss::Repair, Treatment::Repaired(AMPERE)),
        (Coverage::AboveTheBuilds, BLOCKED, OnLoss::Repair, Treatment::Stopped),
        (Coverage::Unforeseen, OPEN, OnLoss::Repair, Treatment::Repaired(AMPERE)),
        (Coverage::Unforeseen, BLOCKED, OnLoss::Repair, Treatment::Lost),
        (Coverage::OutsidePolicy, OPEN, OnLoss::Repair, Treatment::Lost),
    ] {
        let finding = GpuLoss { loss: Loss::Kernels(["k".into()].into()), ..finding(coverage, repair_option) };
        assert_eq!(treatment(&finding, on_loss), expected, "{finding:?} under {on_loss:?}");
    }
}

#[test]
fn what_follows_each_ending() {
    use Coverage::{AboveTheBuilds, Served};
    use OnError::{Fail, GiveUpTargets};
    let repair = Outcome::Retry(Step::default().with_repairs([Repair { gpu: HOPPER, from: AMPERE }]));
    let fall_back = |fallback| Outcome::Retry(Step { fallback, ..Step::default() });
    let leave_out = Outcome::Retry(Step { left_out: vec![HOPPER], ..Step::default() });
    for (ending, findings, failing, on_error, expected) in [
        (Ending::Compiled, vec![], vec![], Fail, Outcome::Final),
        (Ending::Compiled, vec![(Served, OPEN)], vec![], Fail, repair.clone()),
        (Ending::Compiled, vec![(Served, OPEN), (Served, BLOCKED)], vec![], Fail, Outcome::Stop),
        (ERROR, vec![(Served, OPEN)], vec![HOPPER], Fail, repair),
        (ERROR, vec![(Served, OPEN), (AboveTheBuilds, BLOCKED)], vec![], Fail, Outcome::Final),
        (ERROR, vec![(Served, BLOCKED)], vec![HOPPER], GiveUpTargets, Outcome::Stop),
        (ERROR, vec![(AboveTheBuilds, BLOCKED)], vec![HOPPER], GiveUpTargets, leave_out),
        (ERROR, vec![(Served, HAND_OVER)], vec![HOPPER], GiveUpTargets, Outcome::Stop),
        (ERROR, vec![], vec![], GiveUpTargets, fall_back(Fallback::Unchanged)),
        (LINK_ERROR, vec![], vec![], GiveUpTargets, fall_back(Fallback::Narrowed)),
        (LINK_ERROR, vec![], vec![], Fail, Outcome::Final),
        (Ending::MachineFailure, vec![], vec![], GiveUpTargets, Outcome::Final),
    ] {
        let findings = findings.into_iter().map(|(coverage, repair_option)| finding(coverage, repair_option)).collect();
        let evidence = Evidence { findings, failing, ..Evidence::default() };
        let handling = Handling { style: Style::MayRetry, compares: true, on_loss: OnLoss::Repair, on_error };
        let outcome =
            decide(&Step::default(), &ending, &evidence, handling, &[Fallback::Narrowed, Fallback::Unchanged]);
        assert_eq!(outcome, expected, "{ending:?} with {evidence:?}");
    }
}
