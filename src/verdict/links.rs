//! What a device link lost. nvlink leaves out the kernels of an input that has no code for a target, and exits 0.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Place;
use super::problem::Problem;
use crate::binary::{Binary, Role, StoredImage, Unit, template_name};

/// Returns a problem for each linked image that has lost a kernel. `excused` are the kernels of those inputs that are
/// allowed to have fewer targets.
pub(super) fn problems(binary: &Binary, excused: &HashSet<&str>) -> Vec<(Problem, Place)> {
    let mut problems = Vec::new();
    let Some(first_link) = binary.with_role(Role::DeviceLink).next() else { return problems };
    let mut inputs: HashMap<&str, Vec<&Unit>> = HashMap::new();
    for input in binary.with_role(Role::Relocatable).chain(binary.with_role(Role::Runtime)) {
        for name in names(&input.stored) {
            inputs.entry(name).or_default().push(input);
        }
    }
    for link in binary.with_role(Role::DeviceLink) {
        let cubins = link.stored.iter().filter(|stored| stored.image.is_sass());
        // A kernel that only `a` or `f` images have is a specialised one, and is not expected in the others.
        let expected = names(cubins.clone().filter(|stored| stored.image.target.is_plain()));
        for stored in cubins {
            let mut absent =
                expected.iter().copied().filter(|name| !excused.contains(name) && !stored.has_kernel(name));
            let templates = std::cell::LazyCell::new(|| templates(stored));
            let lost = absent.find(|name| match inputs.get(name) {
                Some(holders) => {
                    !holders.iter().any(|input| input.role == Role::Runtime || input.links_into(stored.image.target))
                }
                // The inputs are not in this file. A link loses whole sources, whereas a source's own `#if` mostly
                // drops only some instances of a template.
                None => !templates.contains(&template_name(name)),
            });
            let Some(lost) = lost else { continue };
            let problem = if stored.lacks_kernels() {
                Problem::EmptyLink([stored.image].into_iter().collect())
            } else {
                Problem::LinkLacksKernel(stored.image)
            };
            let input = inputs.get(lost).map_or(link, |holders| holders[0]);
            problems.push((problem, Place::of(binary, input, Some(lost))));
        }
    }
    if let Some(input) = binary.lost_input() {
        problems.push((Problem::EmptyLink(first_link.images()), Place::of(binary, input, input.kernel())));
    }
    problems
}

fn names<'a>(images: impl IntoIterator<Item = &'a StoredImage>) -> BTreeSet<&'a str> {
    images.into_iter().flat_map(StoredImage::kernels).map(|kernel| &*kernel.name).collect()
}

fn templates(stored: &StoredImage) -> HashSet<String> {
    stored.kernels().iter().map(|kernel| template_name(&kernel.name)).collect()
}
