//! The device code that a call made.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Call, link_inputs};
use crate::binary::{self, Depth, Met, Role, Unit};

fn units_in(path: &Path, depth: Depth) -> Option<Vec<Unit>> {
    Some(binary::read(path, Met::Inside, depth).pop()?.ok()?.units)
}

/// The units of the outputs, less those that came from objects and libraries. None if they cannot be read.
pub fn units(call: &Call) -> Option<Vec<Unit>> {
    // A build runs many compilers at once, and a child can be started only while there is no other thread.
    let _ = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global();
    let invocation = &call.invocation;
    let compiles = !invocation.sources.is_empty() || !invocation.device_inputs.is_empty();
    let outputs = Some(invocation.outputs()).filter(|outputs| !outputs.is_empty())?;
    let read = |path: &PathBuf| units_in(path, if compiles { Depth::Digests } else { Depth::Identities });
    let mut units: Vec<_> = outputs.iter().map(read).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect();
    let is_only_output = !invocation.phase.makes_host_code();
    units.retain(|unit| match unit.role {
        Role::DeviceLink => invocation.links(),
        Role::Whole | Role::Relocatable => compiles || is_only_output,
        Role::Embedded | Role::Bare | Role::Runtime => false,
    });
    let expected = invocation.sources.len() + invocation.device_inputs.len() + usize::from(invocation.links());
    if units.len() > expected || (compiles && invocation.inputs().count() > invocation.sources.len()) {
        let inputs = link_inputs::files(invocation, &call.context.environment);
        let held = inputs.iter().filter_map(|path| units_in(path, Depth::Identities)).flatten();
        let taken_in: HashSet<_> = held.map(|unit| unit.digest).collect();
        units.retain(|unit| !taken_in.contains(&unit.digest));
    }
    // A library that only the host linker found has added some, and nothing tells which.
    (units.len() <= expected).then_some(units)
}
