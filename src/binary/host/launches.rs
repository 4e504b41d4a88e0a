//! Which kernels the host code can launch.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use memchr::memmem;
use object::{File, Object, ObjectKind};

use crate::binary::{Role, Unit};

/// Returns false for the object of a device link. The host code that launches its kernels is in the link's inputs.
pub fn has_host_code(file: &File) -> bool {
    file.kind() != ObjectKind::Relocatable || file.symbol_by_name("__cudaRegisterFunction").is_some()
}

/// Marks the kernels that only some images have, and that the host code never launches.
///
/// The host code registers each kernel that it can launch by name, so that name is among its `constants`.
pub fn mark_unlaunched(units: &mut [Unit], constants: &[&[u8]]) {
    for unit in units.iter_mut().filter(|unit| unit.role != Role::Embedded) {
        unit.unlaunched = kernels_that_some_image_lacks(unit);
    }
    let mut unseen: HashSet<Arc<str>> = units.iter().flat_map(|unit| unit.unlaunched.iter().cloned()).collect();
    if unseen.is_empty() {
        return;
    }
    for data in constants {
        let mut end = 0;
        for start in memmem::find_iter(data, b"_Z") {
            if start >= end {
                end = memchr::memchr(0, &data[start..]).map_or(data.len(), |length| start + length);
                unseen.remove(str::from_utf8(&data[start..end]).unwrap_or_default());
            }
        }
    }
    for unit in units {
        unit.unlaunched.retain(|name| unseen.contains(name));
    }
}

/// Returns the C++ kernels that are in some of a unit's opened images, but not in all.
///
/// It leaves out C names. The linker may store one as the end of another string, where a search for it would miss it.
fn kernels_that_some_image_lacks(unit: &Unit) -> HashSet<Arc<str>> {
    let mut counts: HashMap<&Arc<str>, usize> = HashMap::new();
    for kernel in unit.opened().flat_map(|code| &code.kernels) {
        *counts.entry(&kernel.name).or_default() += 1;
    }
    let images = unit.opened().count();
    counts.retain(|name, count| *count < images && name.starts_with("_Z"));
    counts.into_keys().map(Arc::clone).collect()
}
