//! Judging one file against the policy.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::exceptions::Exceptions;
use super::problem::Problem;
use super::{Criteria, Finding, OnGpu, Place, Recorded, links, targets};
use crate::arch::{Driver, Target};
use crate::binary::{Binary, Role, StoredImage, Unit, demangled};
use crate::store::Area;

type Located = (Problem, Place);

/// Returns the findings for one file, and the number of units that were judged.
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
            excused_kernels.extend(unit.stored.iter().flat_map(StoredImage::kernels).map(|kernel| &*kernel.name));
        }
        found.extend(driver.into_iter().flat_map(|driver| too_new_for(driver, unit, &gpus)));
        problems.extend(found.into_iter().map(|problem| (problem, Place::of(binary, unit, unit.kernel()))));
    }
    let lost_in_links = links::problems(binary, &excused_kernels);
    let mut empty = Vec::new();
    for &gpu in &gpus {
        // Kernels that a link has lost are reported as that, and not again as empty.
        let skip_links = lost_in_links.iter().any(|(problem, _)| is_lost_in_link_on(gpu, problem));
        let loaded = binary.loaded().filter(|unit| !(skip_links && unit.role == Role::DeviceLink));
        empty.extend(empty_kernels(binary, loaded, gpu, criteria.recorded));
    }
    problems.extend(lost_in_links);
    for unit in &binary.units {
        let recorded = criteria.recorded.unseen_problems(unit, &gpus);
        problems.extend(recorded.into_iter().map(|problem| (problem, Place::of(binary, unit, None))));
    }
    problems.extend(embedded_code(binary, &gpus));
    let mut meant_gpus = gpus.clone();
    meant_gpus.retain(|&gpu| binary.loaded().any(|unit| exceptions.is_meant_for(unit, gpu)));
    problems.extend(gpus_left_out(binary, &meant_gpus));
    let kept_paths = binary
        .runpaths
        .iter()
        .filter(|path| Area::SEEN_BY_BUILDS.map(Area::place).iter().any(|ours| path.contains(ours)));
    problems.extend(kept_paths.map(|path| (Problem::RunDirectoryInRunpath(path.clone()), Place::whole(binary))));

    let all = problems.into_iter().map(|(problem, place)| (problem, vec![place])).chain(empty);
    (all.map(|(problem, places)| problem.finding(places, criteria.strictness)).collect(), units.len())
}

fn is_lost_in_link_on(gpu: Target, problem: &Problem) -> bool {
    match problem {
        Problem::EmptyLink(images) => images.runs_on(gpu),
        Problem::LinkLacksKernel(image) => image.runs_on(gpu),
        _ => false,
    }
}

/// Returns the units to judge. Containers in ordinary data that have the same kernels are merged into one unit, because
/// some vendors give each architecture a container of its own.
fn merged(binary: &Binary) -> Vec<Cow<'_, Unit>> {
    let (mut units, mut by_kernels) = (Vec::<Cow<Unit>>::new(), HashMap::new());
    for unit in binary.units.iter().filter(|unit| unit.counts()) {
        let kernels = unit.stored.iter().map(StoredImage::kernels).find(|kernels| !kernels.is_empty());
        if unit.role == Role::Embedded
            && let Some(kernels) = kernels
        {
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

/// Returns the ways in which a unit, or one of the policy's GPUs, needs a newer driver than `driver`.
fn too_new_for(driver: Driver, unit: &Unit, gpus: &[Target]) -> Vec<Problem> {
    let mut problems = Vec::new();
    if let Some(needed) = driver.misses(unit.sass_driver()) {
        problems.push(Problem::DriverTooOldForSass { needed, driver });
    }
    if let Some(needed) = driver.misses(unit.jit_driver()) {
        problems.push(Problem::DriverTooOldForPtx { needed, driver });
    }
    for &gpu in gpus {
        if let Some(needed) = driver.misses(Driver::for_gpu(gpu)) {
            problems.push(Problem::DriverLacksGpu { gpu, needed, driver });
        }
    }
    problems
}

/// Returns a finding for the kernels that are empty on the GPU, with a place for each unit. If the journal shows that the
/// project itself leaves some of them empty, those get a separate finding.
fn empty_kernels<'a>(
    binary: &Binary,
    loaded: impl Iterator<Item = &'a Unit>,
    gpu: Target,
    recorded: &Recorded,
) -> Vec<(Problem, Vec<Place>)> {
    let (mut count, mut places, mut projects_places) = (0, Vec::new(), Vec::new());
    for unit in loaded {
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
    // The journal also knows of losses in units that are not loaded: a link's inputs, and units with no kernel left.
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

/// Checks the PTX and cubins in a file's data. The program chooses among these itself, so a GPU is served if any image of
/// the file has the same kernel for it.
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
    let mut problems = Vec::new();
    for unit in binary.with_role(Role::Bare) {
        let Some(kernel) = unit.kernel() else { continue };
        let lacking: Vec<_> = gpus.iter().copied().filter(|gpu| !served[kernel].contains(gpu)).collect();
        if !lacking.is_empty() {
            problems.push((
                Problem::EmbeddedCode { holds: unit.images(), gpus: lacking },
                Place::of(binary, unit, Some(kernel)),
            ));
        }
    }
    problems
}

/// Returns a problem if the file has no kernel at all for some of these GPUs.
fn gpus_left_out(binary: &Binary, gpus: &[Target]) -> Option<Located> {
    // If the file has ordinary code, what lies in its data may be an extra for a few GPUs.
    let (bare, ordinary): (Vec<_>, Vec<_>) = binary.loaded().partition(|unit| unit.role == Role::Bare);
    let units = if ordinary.is_empty() { bare } else { ordinary };
    let first = units.first()?;
    let left_out: Vec<_> =
        gpus.iter().copied().filter(|&gpu| !units.iter().any(|unit| has_kernels_for(unit, gpu))).collect();
    if left_out.is_empty() {
        return None;
    }
    Some((Problem::NothingFor(left_out), Place::of(binary, first, first.kernel())))
}

fn has_kernels_for(unit: &Unit, gpu: Target) -> bool {
    unit.picked(gpu).is_some_and(|stored| !stored.lacks_kernels())
}
