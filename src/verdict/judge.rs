//! One file against the policy.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::exceptions::Exceptions;
use super::problem::Problem;
use super::{Criteria, Finding, OnGpu, Place, Recorded, links, targets};
use crate::arch::{Driver, Target};
use crate::binary::{Binary, Role, Stored, Unit, demangled};
use crate::toolkit::directory::{MIRRORS, RUN_DIRECTORIES};

type Located = (Problem, Place);

/// The findings for one file, and the number of units that it was judged on.
pub fn judge(binary: &Binary, criteria: &Criteria) -> (Vec<Finding>, usize) {
    let (units, driver) = (merged(binary), criteria.settings.min_driver);
    let gpus = criteria.policy.images().sass_gpus();
    let mut exceptions = Exceptions::new(binary, criteria);
    let (mut problems, mut excused_kernels) = (Vec::new(), HashSet::new());
    for unit in units.iter().filter(|unit| unit.role != Role::Bare) {
        let mut found = exceptions.apply(unit, |policy| targets::problems(unit, binary, policy, driver));
        if unit.role == Role::Relocatable
            && found.iter().any(|problem| matches!(problem, Problem::Excepted { .. } | Problem::Fallback(_)))
        {
            excused_kernels.extend(unit.stored.iter().flat_map(Stored::kernels).map(|kernel| &*kernel.name));
        }
        found.extend(driver.into_iter().flat_map(|driver| too_new_for(driver, unit, &gpus)));
        problems.extend(found.into_iter().map(|problem| (problem, Place::of(binary, unit, unit.kernel()))));
    }
    let lost_in_links = links::problems(binary, &excused_kernels);
    let is_links_fault = |gpu: Target| {
        lost_in_links.iter().any(|(problem, _)| match problem {
            Problem::EmptyLink(images) => images.runs_on(gpu),
            Problem::LinkLacksKernel(image) => image.runs_on(gpu),
            _ => false,
        })
    };
    let empty: Vec<_> =
        gpus.iter().flat_map(|&gpu| empty_kernels(binary, gpu, criteria.recorded, is_links_fault(gpu))).collect();
    problems.extend(lost_in_links);
    for unit in &binary.units {
        let recorded = criteria.recorded.unseen_problems(unit, &gpus);
        problems.extend(recorded.into_iter().map(|problem| (problem, Place::of(binary, unit, None))));
    }
    problems.extend(embedded_code(binary, &gpus));
    let mut meant_gpus = gpus.clone();
    meant_gpus.retain(|&gpu| binary.loaded().any(|unit| exceptions.is_meant_for(unit, gpu)));
    problems.extend(gpus_left_out(binary, &meant_gpus));
    let kept_paths =
        binary.runpaths.iter().filter(|path| [RUN_DIRECTORIES, MIRRORS].iter().any(|ours| path.contains(ours)));
    problems.extend(kept_paths.map(|path| (Problem::RunDirectoryInRunpath(path.clone()), Place::whole(binary))));

    let all = problems.into_iter().map(|(problem, place)| (problem, vec![place])).chain(empty);
    (all.map(|(problem, places)| problem.finding(places, criteria.strictness)).collect(), units.len())
}

/// The units to judge. A vendor's table may give each architecture a container of its own; those count as one.
fn merged(binary: &Binary) -> Vec<Cow<'_, Unit>> {
    let (mut units, mut by_kernels) = (Vec::<Cow<Unit>>::new(), HashMap::new());
    for unit in binary.units.iter().filter(|unit| unit.counts()) {
        let kernels = unit.stored.iter().map(Stored::kernels).find(|kernels| !kernels.is_empty());
        if let Some(kernels) = kernels.filter(|_| unit.role == Role::Embedded) {
            let names: Vec<_> = kernels.iter().map(|kernel| &kernel.name).collect();
            let index = *by_kernels.entry(names).or_insert(units.len());
            if let Some(sibling) = units.get_mut(index) {
                sibling.to_mut().stored.extend(unit.stored.iter().cloned());
                continue;
            }
        }
        units.push(Cow::Borrowed(unit));
    }
    units
}

fn too_new_for(driver: Driver, unit: &Unit, gpus: &[Target]) -> Vec<Problem> {
    let sass = driver.misses(unit.sass_driver()).map(|needed| Problem::DriverTooOldForSass { needed, driver });
    let ptx = driver.misses(unit.jit_driver()).map(|needed| Problem::DriverTooOldForPtx { needed, driver });
    let unknown =
        |&gpu: &Target| Some(Problem::DriverLacksGpu { gpu, needed: driver.misses(Driver::for_gpu(gpu))?, driver });
    sass.into_iter().chain(ptx).chain(gpus.iter().filter_map(unknown)).collect()
}

/// Returns a finding for the kernels that are empty on the GPU, with a place for each unit. Those that the shim has found
/// to be the project's own doing get another.
fn empty_kernels(binary: &Binary, gpu: Target, recorded: &Recorded, skip_links: bool) -> Vec<(Problem, Vec<Place>)> {
    let (mut count, mut places, mut projects_places) = (0, Vec::new(), Vec::new());
    for unit in binary.loaded().filter(|unit| !(skip_links && unit.role == Role::DeviceLink)) {
        let lost = OnGpu::of(unit, gpu).map(|kernels| kernels.lost()).unwrap_or_default();
        let Some(&first) = lost.first() else { continue };
        let place =
            Place { kernels: lost.iter().copied().map(demangled).collect(), ..Place::of(binary, unit, Some(first)) };
        if recorded.lost_nothing(unit) {
            projects_places.push(place);
        } else {
            count += lost.len();
            places.push(place);
        }
    }
    // A link's inputs have their own records, and a unit that lost every kernel has none to be loaded.
    for unit in &binary.units {
        let Some(lost) = recorded.loss(unit, gpu).filter(|lost| lost.count > 0) else { continue };
        let is_counted_above = OnGpu::of(unit, gpu).is_some_and(|kernels| !kernels.lost().is_empty());
        if !is_counted_above {
            count += lost.count;
            places.push(Place::of(binary, unit, Some(&lost.kernel)));
        }
    }
    let findings = [(Problem::EmptyKernels { gpu, count }, places), (Problem::EmptyInProject(gpu), projects_places)];
    findings.into_iter().filter(|(_, places)| !places.is_empty()).collect()
}

/// The program picks among these itself, so any image of the file with the same kernel will do.
fn embedded_code(binary: &Binary, gpus: &[Target]) -> Vec<Located> {
    let mut served: HashMap<&str, Vec<Target>> =
        binary.with_role(Role::Bare).filter_map(Unit::kernel).map(|name| (name, Vec::new())).collect();
    if served.is_empty() {
        return Vec::new();
    }
    for stored in binary.units.iter().flat_map(|unit| &unit.stored) {
        for kernel in stored.kernels() {
            if let Some(served) = served.get_mut(&*kernel.name) {
                served.extend(gpus.iter().filter(|&&gpu| stored.image.runs_on(gpu)));
            }
        }
    }
    let problem = |unit: &Unit| {
        let served = &served[unit.kernel()?];
        let gpus: Vec<_> = gpus.iter().copied().filter(|gpu| !served.contains(gpu)).collect();
        let place = Place::of(binary, unit, unit.kernel());
        (!gpus.is_empty()).then(|| (Problem::EmbeddedCode { holds: unit.images(), gpus }, place))
    };
    binary.with_role(Role::Bare).filter_map(problem).collect()
}

/// Only a rule that lists other targets covers a file that has nothing at all for a GPU of the policy.
fn gpus_left_out(binary: &Binary, gpus: &[Target]) -> Option<Located> {
    // Beside ordinary code, what lies in data may be an extra for a few GPUs.
    let (bare, ordinary): (Vec<_>, Vec<_>) = binary.loaded().partition(|unit| unit.role == Role::Bare);
    let units = if ordinary.is_empty() { bare } else { ordinary };
    let is_served = |gpu| units.iter().filter_map(|unit| unit.picked(gpu)).any(|stored| !stored.lacks_kernels());
    let left_out: Vec<_> = gpus.iter().copied().filter(|&gpu| !is_served(gpu)).collect();
    let first = units.first().filter(|_| !left_out.is_empty())?;
    Some((Problem::NothingFor(left_out), Place::of(binary, first, first.kernel())))
}
