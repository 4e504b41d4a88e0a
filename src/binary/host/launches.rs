//! Which kernels the host code can launch.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use memchr::memmem;
use object::{File, Object, ObjectKind};

use crate::binary::{Role, Unit};

/// The object of a device link has none: it is that of its inputs which names the kernels.
pub fn has_host_code(file: &File) -> bool {
    file.kind() != ObjectKind::Relocatable || file.symbol_by_name("__cudaRegisterFunction").is_some()
}

/// The host code registers each kernel that it can launch by its name, which is among its constants.
pub fn mark_unlaunched(units: &mut [Unit], constants: &[&[u8]]) {
    for unit in units.iter_mut().filter(|unit| unit.role != Role::Embedded) {
        let mut counts: HashMap<&Arc<str>, usize> = HashMap::new();
        unit.opened().flat_map(|code| &code.kernels).for_each(|kernel| *counts.entry(&kernel.name).or_default() += 1);
        let images = unit.opened().count();
        // The linker may store a C name as the end of another string, so those are taken as launched.
        let uneven = counts.into_iter().filter(|&(name, count)| count < images && name.starts_with("_Z"));
        unit.unlaunched = uneven.map(|(name, _)| Arc::clone(name)).collect();
    }
    let mut unseen: HashSet<Arc<str>> = units.iter().flat_map(|unit| unit.unlaunched.iter().cloned()).collect();
    for data in constants.iter().filter(|_| units.iter().any(|unit| !unit.unlaunched.is_empty())) {
        let mut end = 0;
        for start in memmem::find_iter(data, b"_Z") {
            if start >= end {
                end = memchr::memchr(0, &data[start..]).map_or(data.len(), |length| start + length);
                unseen.remove(str::from_utf8(&data[start..end]).unwrap_or_default());
            }
        }
    }
    units.iter_mut().for_each(|unit| unit.unlaunched.retain(|name| unseen.contains(name)));
}
