//! One unit's targets against one policy.

use super::finding::Problem;
use crate::arch::{Image, Kind, Suffix, Target};
use crate::binary::{Binary, Form, Role, Unit};
use crate::policy::{Policy, Sass};

fn images(kind: Kind, targets: impl IntoIterator<Item = Target>) -> Vec<Image> {
    targets.into_iter().map(|target| Image::new(kind, target)).collect()
}

pub(super) fn problems(unit: &Unit, binary: &Binary, policy: &Policy) -> Vec<Problem> {
    let (sass, ptx) = (unit.targets(&[Kind::Sass, Kind::Lto]), unit.targets(&[Kind::Ptx]));
    let wanted_sass = if policy.sass == Sass::TheBuilds { sass.clone() } else { policy.sass_targets().to_vec() };
    let wanted_ptx = policy.ptx_beside(wanted_sass.iter().copied());
    let serves_policy = |target: &Target| {
        wanted_sass.iter().chain(&wanted_ptx).flat_map(|wanted| wanted.gpus()).any(|gpu| target.sass_runs_on(gpu))
    };
    let has_stand_in = |wanted: Target| sass.iter().any(|target| target.stands_in_for(wanted));

    let missing_sass: Vec<_> =
        wanted_sass.iter().copied().filter(|&wanted| !sass.contains(&wanted) && !has_stand_in(wanted)).collect();
    let (stand_ins, surplus_sass): (Vec<_>, Vec<_>) = sass
        .iter()
        .filter(|target| !wanted_sass.contains(target))
        .partition(|target| !target.is_plain() && serves_policy(target));
    // Beside `a` or `f` SASS, the PTX for that GPU comes from a lower target.
    let ptx_for = |wanted: Target| {
        ptx.iter().copied().rfind(|&held| held == wanted || (has_stand_in(wanted) && held.is_plain() && held < wanted))
    };
    let judges_ptx = !is_past_ptx(unit, binary);
    let missing_ptx: Vec<_> =
        wanted_ptx.iter().copied().filter(|&wanted| judges_ptx && ptx_for(wanted).is_none()).collect();
    let surplus_ptx = ptx
        .iter()
        .copied()
        .filter(|&held| judges_ptx && !wanted_ptx.iter().any(|&wanted| ptx_for(wanted) == Some(held)));

    let mut problems = Vec::new();
    let mut add = |problem: fn(Vec<Image>) -> Problem, found: Vec<Image>| {
        problems.extend((!found.is_empty()).then(|| problem(found)))
    };
    let lacks_some = !missing_sass.is_empty() || !missing_ptx.is_empty();
    if !unit.has_code() {
        add(Problem::VariablesLack, images(Kind::Sass, missing_sass));
        return problems;
    }
    add(
        Problem::OtherVirtual,
        unit.images()
            .into_iter()
            .filter(|image| wanted_sass.contains(&image.target) || stand_ins.contains(&image.target))
            .filter(is_from_another)
            .collect(),
    );
    add(Problem::SurplusSass, images(Kind::Sass, surplus_sass));
    if lacks_some && if sass.is_empty() { &ptx } else { &sass }.iter().all(|target| !target.is_plain()) {
        add(Problem::Specialised, unit.images());
    } else if lacks_some && matches!(binary.form, Form::Ptx | Form::Cubin) {
        // A cubin that is all the SASS of the policy has no room for its PTX, and needs no excuse.
        add(Problem::SingleTarget, if missing_sass.is_empty() { Vec::new() } else { unit.images() });
    } else {
        add(Problem::StandIn, images(Kind::Sass, stand_ins));
        add(Problem::MissingPtx, images(Kind::Ptx, missing_ptx));
        add(Problem::SurplusPtx, images(Kind::Ptx, surplus_ptx));
        if !missing_sass.is_empty() {
            let has_ptx_for_them = missing_sass.iter().all(|&gpu| ptx.iter().any(|held| held.ptx_runs_on(gpu)));
            problems.insert(
                0,
                Problem::MissingSass {
                    missing: images(Kind::Sass, missing_sass),
                    holds: unit.images(),
                    has_ptx_for_them,
                },
            );
        }
    }
    problems
}

/// A device link emits no PTX, so that is judged on its inputs; after LTO, not at all.
fn is_past_ptx(unit: &Unit, binary: &Binary) -> bool {
    let is_lto_input = unit.role == Role::Relocatable && !unit.targets(&[Kind::Lto]).is_empty();
    unit.role == Role::DeviceLink
        || unit.linked_with_lto
        || (is_lto_input && binary.units.iter().any(|unit| unit.linked_with_lto))
}

/// A family image is meant to come from the family's first member.
fn is_from_another(image: &Image) -> bool {
    image.from != image.target && !(image.target.suffix == Suffix::Family && image.from.major() == image.target.major())
}
