//! The device code that a call made.

use std::collections::HashSet;
use std::path::Path;

use crate::binary::{self, Depth, Reached, Role, Unit};
use crate::os::as_path;
use crate::shim::attempt::SetAside;
use crate::shim::request::{Call, link_inputs};

const NO_OUTPUT: &str = "nvcc wrote no file with device code";

/// Reads the units of device code in a file that nvcc made or takes in.
fn units_in(path: &Path, depth: Depth) -> Result<Vec<Unit>, String> {
    if !path.is_file() {
        return Err(NO_OUTPUT.into());
    }
    match binary::read(path, Reached::Inside, depth).pop() {
        Some(Ok(binary)) => Ok(binary.units),
        Some(Err(error)) => Err(error.error),
        None => Err(NO_OUTPUT.into()),
    }
}

/// Returns the units of the call's objects and static libraries. The shim has already warned of those it cannot read.
pub fn taken_in(call: &Call, depth: Depth) -> Vec<Unit> {
    let inputs = link_inputs::files(&call.invocation, &call.context.environment);
    inputs.iter().flat_map(|path| units_in(path, depth)).flatten().collect()
}

/// Returns the units that this call made. Those that came from its objects and libraries are left out.
pub fn made_by(call: &Call, files: &SetAside) -> Result<Vec<Unit>, String> {
    // A build runs many compilers at once, and a child can be started only while there is no other thread.
    let _ = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global();
    let invocation = &call.invocation;
    let compiles = !invocation.sources.is_empty() || !invocation.device_inputs.is_empty();
    let outputs = Some(invocation.outputs()).filter(|outputs| !outputs.is_empty()).ok_or(NO_OUTPUT)?;
    let mut units = Vec::new();
    let is_only_output = !invocation.phase.makes_host_code();
    for output in outputs {
        units.extend(units_in(
            files.place_of(&output),
            if compiles || is_only_output { Depth::Digests } else { Depth::Identities },
        )?);
    }
    // A fatbin or a cubin does not say that a link made it.
    if is_only_output && invocation.links() {
        for unit in &mut units {
            unit.role = Role::DeviceLink;
        }
    }
    units.retain(|unit| match unit.role {
        Role::DeviceLink => invocation.links(),
        Role::Whole | Role::Relocatable => compiles,
        Role::Embedded | Role::Bare | Role::Runtime => false,
    });
    let expected = invocation.sources.len() + invocation.device_inputs.len() + usize::from(invocation.links());
    if units.len() > expected || (compiles && invocation.inputs().count() > invocation.sources.len()) {
        let taken_in: HashSet<_> = taken_in(call, Depth::Identities).iter().map(|unit| unit.digest).collect();
        units.retain(|unit| !taken_in.contains(&unit.digest));
    }
    // With -O the host compiler drops what marks the link's stub, which comes before the sources' units.
    let lacks_its_link =
        invocation.links() && !invocation.skips_device_link && units.iter().all(|unit| unit.role != Role::DeviceLink);
    if let Some(stub) = units.iter_mut().find(|unit| lacks_its_link && !unit.counts() && unit.source.is_none()) {
        stub.role = Role::DeviceLink;
    }
    // The rest came from a library that only the host linker found. Only their names tell them from the call's own.
    if units.len() > expected {
        let stems: Vec<_> = invocation.sources.iter().map(|source| as_path(source).file_stem()).collect();
        units.retain(|unit| {
            unit.role == Role::DeviceLink
                || unit.source.as_ref().is_none_or(|name| stems.contains(&Path::new(name).file_stem()))
        });
    }
    if units.len() > expected { Err("it also holds device code of unknown origin".into()) } else { Ok(units) }
}
