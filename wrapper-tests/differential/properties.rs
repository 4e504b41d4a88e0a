//! What holds for every plan, whatever nvcc makes of it.

use fastrand::Rng;

use super::generate::{Case, gencode, pick, spelled, targets_of};
use super::seeds;
use crate::support::Sandbox;

#[test]
fn the_output_does_not_depend_on_the_order_or_spelling_of_the_targets() {
    let sandbox = Sandbox::new();
    let mut compared = 0;
    for seed in seeds(200) {
        let mut rng = Rng::with_seed(seed);
        let case = Case::new(&mut rng, "13");
        let targets: Vec<_> = (0..rng.usize(1..4)).map(|_| (pick(&mut rng, targets_of("13").0), rng.bool())).collect();
        let mut plan = || {
            let mut groups: Vec<_> = targets
                .iter()
                .flat_map(|&(target, with_ptx)| match (with_ptx, rng.bool()) {
                    (true, true) => vec![gencode(&mut rng, target, &format!("compute_{target},sm_{target}"))],
                    (true, false) => vec![
                        gencode(&mut rng, target, &format!("sm_{target}")),
                        gencode(&mut rng, target, &format!("compute_{target}")),
                    ],
                    (false, repeated) => {
                        vec![gencode(&mut rng, target, &format!("sm_{target}")); 1 + usize::from(repeated)]
                    }
                })
                .collect();
            if rng.bool() {
                groups.push(
                    [
                        spelled(&mut rng, ["-arch", "--gpu-architecture"], format!("compute_{}", targets[0].0)),
                        vec![format!("-code=sm_{}", targets[0].0)],
                    ]
                    .concat(),
                );
            }
            rng.shuffle(&mut groups);
            let run = sandbox.tool("explain --json --").args(groups.concat()).args(case.phase.split(' '));
            let ran = case.with_settings(run).run();
            (ran.status.success() && ran.json()["stands"] == false).then(|| ran.strings("/args"))
        };
        let (first, second) = (plan(), plan());
        assert_eq!(first, second, "seed {seed}: {targets:?} under {case:?}");
        compared += usize::from(first.is_some());
    }
    assert!(compared * 2 > seeds(200).count());
}

#[test]
fn every_other_word_survives_in_order() {
    let sandbox = Sandbox::new();
    let mut compared = 0;
    for seed in seeds(300) {
        let mut rng = Rng::with_seed(seed);
        let case = Case { mode: "force", ..Case::new(&mut rng, "13") };
        let ran = case
            .with_settings(sandbox.tool("explain --json --"))
            .args(case.groups.iter().flat_map(|(group, _)| group))
            .run();
        if !ran.status.success() || ran.json()["stands"] == true || case.other_words().contains(&"-hls".into()) {
            continue;
        }
        let arguments = ran.strings("/args");
        let others =
            arguments.iter().skip_while(|word| word.starts_with("--generate-code=arch=") || word.starts_with("-arch="));
        let expected = case.other_words();
        assert_eq!(others.clone().count(), expected.len(), "seed {seed}: {ran}");
        for (found, word) in others.zip(&expected) {
            assert!(
                found == word || (found == "-rdc=true" && word.ends_with("lto")),
                "seed {seed}: {word} became {found} in {ran}"
            );
        }
        compared += 1;
    }
    assert!(compared * 2 > seeds(300).count());
}
