//! The kernels that work in one image and not in another.

use std::collections::{BTreeSet, HashMap};

use crate::arch::Target;
use crate::binary::{Body, Code, Kernel, StoredImage, Unit, demangled, is_library_symbol, unqualified_name};

/// Returns the kernels that work in `before`, and are empty or missing in `now`. Their names are demangled.
///
/// Thrust and CUB choose their own kernels by target, so theirs do not count.
pub fn lost_kernels(before: &Code, now: &Code) -> BTreeSet<String> {
    let mut suspects = before.kernels.iter().filter(|kernel| kernel.body == Body::Works).collect::<Vec<_>>();
    suspects.retain(|kernel| !is_library_symbol(&kernel.name) && !now.body_of(&kernel.name).is_some_and(may_work));
    if suspects.is_empty() {
        return BTreeSet::new();
    }
    // Mangled names differ between compiles, so demangled ones are compared. A source may also choose overloads by
    // target, so a name that is gone counts only if its template has fewer instances too.
    let bodies: HashMap<_, _> = now.kernels.iter().map(|kernel| (demangled(&kernel.name), kernel.body)).collect();
    let (instances_before, instances_now) = (instances(before), instances(now));
    let mut lost = BTreeSet::new();
    for kernel in suspects {
        let (name, template) = (demangled(&kernel.name), unqualified_name(&kernel.name));
        let is_lost = match bodies.get(&name) {
            Some(&body) => !may_work(body),
            None => instances_now.get(&template) < instances_before.get(&template),
        };
        if is_lost {
            lost.insert(name);
        }
    }
    lost
}

/// Returns the kernels that do nothing, or next to nothing. Each may have a body for another target.
pub fn idle_kernels(code: &Code) -> impl Iterator<Item = &Kernel> {
    // CUB adds an empty kernel to every file.
    code.kernels.iter().filter(|kernel| !may_work(kernel.body) && !is_library_symbol(&kernel.name))
}

/// Returns the kernels that work on the GPU in an input and not in the link, and the virtual architecture of that input.
/// nvlink keeps only one body of a template that several inputs share.
pub fn lost_in_link(link: &Unit, inputs: &[Unit], gpu: Target) -> Option<(BTreeSet<String>, Target)> {
    let loaded: Vec<_> = inputs.iter().filter_map(|input| input.picked(gpu)).collect();
    let (mut lost, mut works_for) = (BTreeSet::new(), None);
    for kernel in idle_kernels(link.picked(gpu)?.code.as_ref()?) {
        if let Some(input) = loaded.iter().find(|stored| works_in(stored, &kernel.name)) {
            lost.insert(demangled(&kernel.name));
            works_for.get_or_insert(input.image.from);
        }
    }
    Some((lost, works_for?))
}

fn may_work(body: Body) -> bool {
    matches!(body, Body::Works | Body::Unknown)
}

fn works_in(stored: &StoredImage, name: &str) -> bool {
    stored.code.as_ref().and_then(|code| code.body_of(name)) == Some(Body::Works)
}

/// Counts the kernels of each name, so that all instances of a template count together.
fn instances(code: &Code) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    for kernel in &code.kernels {
        *counts.entry(unqualified_name(&kernel.name)).or_default() += 1;
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::joined;
    use crate::verdict::tests::unit;

    #[test]
    fn a_kernel_is_lost_if_it_worked_and_is_empty_or_missing() {
        for (label, images, expected) in [
            ("unguarded", "sm_80=k sm_90=k", ""),
            ("emptied", "sm_80=a,k sm_90=a,k.returns", "k"),
            ("missing", "sm_80=a,k sm_90=a", "k"),
            ("an unused template", "sm_80=a,k.returns sm_90=a,k.returns", ""),
            ("a new name", "sm_80=_ZN1a1kEv sm_90=_ZN1b1kEv", ""),
            ("CUB's own", "sm_80=_ZN3cub1kEv sm_90=_ZN3cub1kEv.returns", ""),
            ("a project's namespace cuda", "sm_80=_ZN4cuda1kEv sm_90=_ZN4cuda1kEv.returns", "cuda::k()"),
            ("a C name", "sm_80=_add sm_90=_add.returns", "_add"),
        ] {
            let unit = unit(images);
            let [before, now] = [0, 1].map(|index| unit.stored[index].code.as_ref().unwrap());
            assert_eq!(joined(lost_kernels(before, now), " "), expected, "{label}");
        }
    }

    #[test]
    fn a_link_that_kept_the_empty_body_of_a_template_has_lost_it() {
        let inputs = [unit("input: sm_90=k.returns,j.returns"), unit("input: sm_90<80=k")];
        let lost = |link| lost_in_link(&unit(link), &inputs, Target::plain(90)).map(|(names, _)| joined(names, " "));
        assert_eq!(lost("link: sm_90=j.returns,k.returns"), Some("k".into()));
        assert_eq!(lost("link: sm_90=j.returns,k"), None);
    }
}
