//! Comparing one unit's targets with one policy.

use super::problem::Problem;
use super::runs::Machine;
use crate::arch::{Driver, Image, Images, Kind, Suffix, Target};
use crate::binary::{Binary, Form, Role, Unit};
use crate::settings::{Mode, Policy, Sass};

/// The targets that a unit holds, and those that it should hold. LTO IR counts as SASS.
struct TargetComparison {
    sass: Vec<Target>,
    ptx: Vec<Target>,
    wanted_sass: Vec<Target>,
    wanted_ptx: Vec<Target>,
    inherits: bool,
}

/// Returns the ways in which a unit's images differ from the policy.
pub(super) fn problems(unit: &Unit, binary: &Binary, policy: &Policy, driver: Option<Driver>) -> Vec<Problem> {
    let held = TargetComparison::new(unit, policy);
    let missing_sass = held.missing_sass();
    if !unit.has_code() {
        return unless_empty(Problem::VariablesLack, missing_sass).into_iter().collect();
    }
    let (missing_ptx, surplus_ptx) =
        if is_past_ptx(unit, binary) { Default::default() } else { (held.missing_ptx(), held.surplus_ptx()) };
    let (stand_ins, surplus_sass) = held.sass_outside_policy();
    let mut from_others = Images::default();
    if !held.inherits {
        from_others = unit.images();
        from_others.retain(|image| is_from_another(image) && !surplus_sass.contains(&Image::sass(image.target)));
    }

    let mut problems =
        vec![unless_empty(Problem::OtherVirtual, from_others), unless_empty(Problem::SurplusSass, surplus_sass)];
    let lacks_some = !missing_sass.is_empty() || !missing_ptx.is_empty();
    if lacks_some && unit.is_specialised() {
        problems.push(Some(Problem::Specialised(unit.images())));
    } else if lacks_some && matches!(binary.form, Form::Ptx | Form::Cubin) {
        // A cubin has no room for PTX, so it is fine if it has all the SASS of the policy.
        if !missing_sass.is_empty() {
            problems.push(Some(Problem::SingleTarget(unit.images())));
        }
    } else {
        problems.insert(0, lacking_sass(unit, missing_sass, driver));
        problems.push(unless_empty(Problem::StandIn, stand_ins));
        problems.push(unless_empty(Problem::MissingPtx, missing_ptx));
        problems.push(unless_empty(Problem::SurplusPtx, surplus_ptx));
    }
    problems.into_iter().flatten().collect()
}

fn unless_empty(problem: fn(Images) -> Problem, images: Images) -> Option<Problem> {
    if images.is_empty() { None } else { Some(problem(images)) }
}

/// Returns the problem of a unit that lacks some SASS, and whether the driver could compile its PTX in place of that.
fn lacking_sass(unit: &Unit, missing: Images, driver: Option<Driver>) -> Option<Problem> {
    if missing.is_empty() {
        return None;
    }
    let has_ptx_for_them = missing.iter().all(|image| can_compile(Machine { gpu: image.target.gpu(), driver }, unit));
    Some(Problem::MissingSass { missing, holds: unit.images(), has_ptx_for_them })
}

/// Returns true if the unit has PTX or LTO IR for this GPU, and this driver is new enough for it.
fn can_compile(machine: Machine, unit: &Unit) -> bool {
    let mut portable = unit.stored.iter().filter(|stored| !stored.image.is_sass() && stored.image.runs_on(machine.gpu));
    portable.any(|stored| machine.driver_obstacle(unit, stored).is_none())
}

impl TargetComparison {
    /// Pairs the targets that a unit holds with those that the policy wants of it.
    fn new(unit: &Unit, policy: &Policy) -> Self {
        let (sass, ptx) = (unit.targets(&[Kind::Sass, Kind::Lto]), unit.targets(&[Kind::Ptx]));
        let wanted_sass = if policy.sass == Sass::TheBuilds { sass.clone() } else { policy.sass_targets().to_vec() };
        Self {
            sass,
            ptx,
            wanted_ptx: policy.ptx_beside(wanted_sass.iter().copied()),
            wanted_sass,
            inherits: policy.mode == Mode::Inherit,
        }
    }

    fn has_stand_in(&self, wanted: Target) -> bool {
        self.sass.iter().any(|target| target.stands_in_for(wanted))
    }

    fn missing_sass(&self) -> Images {
        let wanted = self.wanted_sass.iter().copied();
        wanted.filter(|&wanted| !self.sass.contains(&wanted) && !self.has_stand_in(wanted)).map(Image::sass).collect()
    }

    /// Splits the SASS that the policy does not name. First comes the `a` and `f` SASS for one of its GPUs, and then the rest.
    fn sass_outside_policy(&self) -> (Images, Images) {
        let gpus: Vec<_> = self.wanted_sass.iter().chain(&self.wanted_ptx).flat_map(|wanted| wanted.gpus()).collect();
        let outside = self.sass.iter().copied().filter(|target| !self.wanted_sass.contains(target)).map(Image::sass);
        outside.partition(|image| !image.target.is_plain() && gpus.iter().any(|&gpu| image.runs_on(gpu)))
    }

    /// Returns the PTX that counts as `wanted`. Under `inherit`, and beside `a` or `f` SASS, that may be a lower target.
    fn ptx_for(&self, wanted: Target) -> Option<Target> {
        let may_be_lower = self.inherits || self.has_stand_in(wanted);
        self.ptx.iter().copied().rfind(|&held| held == wanted || (may_be_lower && held.is_plain() && held < wanted))
    }

    fn missing_ptx(&self) -> Images {
        self.wanted_ptx.iter().copied().filter(|&wanted| self.ptx_for(wanted).is_none()).map(Image::ptx).collect()
    }

    /// Returns the PTX that the unit holds, and that serves none of the policy's PTX targets.
    fn surplus_ptx(&self) -> Images {
        let used: Vec<_> = self.wanted_ptx.iter().filter_map(|&wanted| self.ptx_for(wanted)).collect();
        self.ptx.iter().copied().filter(|held| !used.contains(held)).map(Image::ptx).collect()
    }
}

/// Returns true if the unit is not expected to have PTX. A device link makes none, and LTO uses it up.
fn is_past_ptx(unit: &Unit, binary: &Binary) -> bool {
    let is_lto_input = unit.role == Role::Relocatable && !unit.targets(&[Kind::Lto]).is_empty();
    unit.role == Role::DeviceLink
        || unit.linked_with_lto
        || (is_lto_input && binary.units.iter().any(|unit| unit.linked_with_lto))
}

/// Returns true if an image was compiled from another GPU's architecture. An `f` image may come from any of its family.
fn is_from_another(image: &Image) -> bool {
    image.from != image.target && !(image.target.suffix == Suffix::Family && image.from.major() == image.target.major())
}
