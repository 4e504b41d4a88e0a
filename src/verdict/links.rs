//! What a device link lost. nvlink leaves out the kernels of an input that has no code for a target, and exits 0.

use std::collections::HashSet;
use std::sync::Arc;

use super::Place;
use super::finding::Problem;
use crate::arch::Kind;
use crate::binary::{Binary, Role, Stored};

/// `excused` are the kernels of inputs whose narrower targets are on record.
pub(super) fn problems(binary: &Binary, excused: &HashSet<&Arc<str>>) -> Vec<(Problem, Place)> {
    let with_role = |role| binary.with_role(role);
    let runtime: HashSet<_> =
        with_role(Role::Runtime).flat_map(|unit| &unit.stored).flat_map(Stored::kernels).collect();
    let mut problems = Vec::new();
    for link in with_role(Role::DeviceLink) {
        let cubins = || link.stored.iter().filter(|stored| stored.image.kind == Kind::Sass);
        // A kernel that only `a` or `f` images have is a specialised one.
        let mut expected: Vec<_> = cubins()
            .filter(|stored| stored.image.target.is_plain())
            .flat_map(Stored::kernels)
            .filter(|name| !excused.contains(name) && !runtime.contains(name))
            .collect();
        expected.sort_unstable();
        expected.dedup();
        for stored in cubins() {
            let Some(lost) = expected.iter().find(|name| stored.kernels().binary_search(name).is_err()) else {
                continue;
            };
            let problem = if stored.lacks_kernels() {
                Problem::EmptyLink(vec![stored.image])
            } else {
                Problem::LinkLacksKernel(stored.image)
            };
            let input = with_role(Role::Relocatable)
                .find(|unit| unit.stored.iter().any(|stored| stored.kernels().binary_search(lost).is_ok()));
            problems.push((problem, Place::of(binary, input.unwrap_or(link), Some(lost))));
        }
    }
    if let Some((input, link)) = binary.lost_input().zip(with_role(Role::DeviceLink).next()) {
        problems.push((Problem::EmptyLink(link.images()), Place::of(binary, input, input.kernel())));
    }
    problems
}
