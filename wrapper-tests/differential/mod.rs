//! The shim against nvcc itself, on seeded calls. `TEST_CASES` and `TEST_SEED` set their number and the first seed.

mod generate;
mod properties;
mod tokenisers;

use std::collections::BTreeSet;

use fastrand::Rng;

use self::generate::Case;
use crate::support::dryrun::Steps;
use crate::support::{Ran, Sandbox};

fn seeds(default_count: u64) -> std::ops::Range<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let first = number("TEST_SEED").unwrap_or(0);
    first..first + number("TEST_CASES").unwrap_or(default_count)
}

#[test]
fn nvcc_sees_the_planned_targets_and_nothing_else_changed() {
    let mut disagreements = Vec::new();
    for sandbox in Sandbox::each() {
        for input in ["k.cu", "conftest.cu", "h.cpp", "a.o", "p.ptx", "c.cubin"] {
            sandbox.write(input, "");
        }
        let (mut valid, mut rescued) = (0, 0);
        for seed in seeds(300) {
            let mut rng = Rng::with_seed(seed);
            let case = Case::new(&mut rng, &sandbox.toolkit.name);
            let spread = case.spread(&mut rng.clone());
            spread.write_files(&sandbox);
            let direct = spread.given_to(sandbox.command(sandbox.toolkit.nvcc())).run();
            let shimmed = spread.given_to(case.with_settings(sandbox.bare(""))).run();
            valid += usize::from(direct.status.success());
            rescued += usize::from(!direct.status.success() && shimmed.status.success());
            if let Err(what) = compare(&sandbox, &case, rng, &direct, &shimmed) {
                let Case { capabilities, ptx, mode, .. } = &case;
                disagreements.push(format!(
                    "CUDA {} seed {seed}: {what}\n  policy {capabilities} / {ptx} / {mode}\n  {spread:?}",
                    sandbox.toolkit.name
                ));
            }
        }
        println!(
            "CUDA {}: {} cases, {valid} valid, {rescued} more valid through the shim",
            sandbox.toolkit.name,
            seeds(300).count()
        );
        assert!(valid * 3 >= seeds(300).count() - 1, "too few valid calls to prove anything");
    }
    assert!(disagreements.is_empty(), "{} disagreements\n{}", disagreements.len(), disagreements.join("\n"));
}

/// `rng` is the one that spread the case.
fn compare(sandbox: &Sandbox, case: &Case, rng: Rng, direct: &Ran, shimmed: &Ran) -> Result<(), String> {
    let spread = case.spread(&mut rng.clone());
    let complaint = |ran: &Ran| ran.stderr.lines().rfind(|line| !line.starts_with("#$")).unwrap_or_default().to_owned();
    match (direct.status.success(), shimmed.status.success()) {
        (true, false) if case.mode == "error" && shimmed.stderr.contains("outside the policy") => return Ok(()),
        (true, false) => return Err(format!("a valid line fails: {}", complaint(shimmed))),
        (false, false) => return Ok(()),
        (false, true) => {
            let neutral = case.with_good_target().spread(&mut rng.clone());
            neutral.write_files(sandbox);
            let with_good_target = neutral.given_to(sandbox.command(sandbox.toolkit.nvcc())).run();
            spread.write_files(sandbox);
            // With no target at all, tile outputs fail on nvcc's default one.
            if !with_good_target.status.success() && !with_good_target.stderr.contains("architecture supporting Tile") {
                return Err(format!("an invalid line passes: {}", complaint(&with_good_target)));
            }
        }
        (true, true) => compare_steps(case, &Steps::parse(&direct.stderr), &Steps::parse(&shimmed.stderr))?,
    }
    // Under `try`, a dry run that fails moves on to another plan than the one explained.
    let explained = spread.given_to(case.with_settings(sandbox.tool("explain --json --"))).ok().json();
    if shimmed.stderr.contains("nvcc failed with the policy's targets") {
        return Err("the first attempt fails".into());
    }
    match (explained["stands"].as_bool(), serde_json::from_value::<BTreeSet<String>>(explained["built"].clone())) {
        (Some(true), _) if direct.status.success() => {
            let images = |ran: &Ran| {
                let steps = Steps::parse(&ran.stderr);
                (steps.embedded(), steps.compiled(), steps.linked())
            };
            same("images of a line that stands", images(direct), images(shimmed))
        }
        (Some(false), Ok(planned)) => compare_images(
            sandbox,
            case,
            explained["phase"].as_str().unwrap(),
            &planned,
            &Steps::parse(&shimmed.stderr),
        ),
        _ => Ok(()),
    }
}

fn same<T: PartialEq + std::fmt::Debug>(what: &str, expected: T, found: T) -> Result<(), String> {
    if expected == found { Ok(()) } else { Err(format!("{what}: expected {expected:?}, found {found:?}")) }
}

fn compare_images(
    sandbox: &Sandbox,
    case: &Case,
    phase: &str,
    planned: &BTreeSet<String>,
    steps: &Steps,
) -> Result<(), String> {
    let of_kind = |prefix| planned.iter().filter(|name| name.starts_with(prefix)).cloned().collect::<BTreeSet<_>>();
    let renamed = |prefix: &str| {
        planned.iter().map(|name| format!("{prefix}_{}", name.split_once('_').unwrap().1)).collect::<BTreeSet<_>>()
    };
    let by_arch = case.phase.contains("lto") && steps.embedded().iter().all(|name| !name.starts_with("sm_"));
    if !steps.linked().is_empty() {
        // 12.0 calls nvlink with sm_90 for sm_90a.
        let plain = |names: BTreeSet<String>| {
            names
                .into_iter()
                .map(|name| if sandbox.toolkit.name == "12.0" { name.trim_end_matches('a').into() } else { name })
                .collect::<BTreeSet<String>>()
        };
        same("linked", plain(of_kind("sm_")), plain(steps.linked()))?;
    }
    match phase {
        "ptx" | "optix-ir" | "lto-ir" | "tile-bytecode" | "tile-cubin" => {
            same("compiled", renamed("compute"), steps.compiled())
        }
        "cubin" if steps.linked().is_empty() => same("assembled", planned.clone(), steps.assembled()),
        _ if steps.embedded().is_empty() || case.phase.contains("c.cubin") && !steps.linked().is_empty() => Ok(()),
        // With `-dlto` the plan names the SASS that the link will make of the IR.
        _ if by_arch => {
            let embedded = steps.embedded();
            same("LTO IR missing", vec![], renamed("lto").difference(&embedded).collect())
        }
        _ => same("embedded", planned.clone(), steps.embedded()),
    }
}

/// A tool may run for one list of targets and not for another, but where both run it, it gets the same words.
fn compare_steps(case: &Case, direct: &Steps, shimmed: &Steps) -> Result<(), String> {
    let (direct, shimmed) = (direct.without_targets(), shimmed.without_targets());
    let asks_for_lto = case.groups.iter().any(|(group, _)| group.iter().any(|word| word.contains("lto")));
    for (tool, lines) in &direct {
        let is_host_tool = ["gcc", "g++", "ar"].iter().any(|name| tool.contains(name));
        match shimmed.get(tool) {
            None if is_host_tool => return Err(format!("{tool} no longer runs")),
            // Device tools get other flags for LTO IR than for SASS, and fatbinary others for PTX.
            Some(others) if is_host_tool || (!asks_for_lto && tool != "fatbinary") => {
                same(tool, lines.difference(others).collect::<Vec<_>>(), others.difference(lines).collect())?
            }
            _ => {}
        }
    }
    Ok(())
}
