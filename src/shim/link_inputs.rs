//! The relocatable code that a device link takes in.

use std::path::PathBuf;

use crate::binary::{self, Depth, Met, Role};
use crate::nvcc::Invocation;
use crate::os::as_path;
use crate::plan::LinkInput;

/// Reads the objects and static libraries of the call. A missing one is left for nvcc to report.
pub fn read(call: &Invocation, warnings: &mut Vec<String>) -> Vec<LinkInput> {
    let named = call
        .inputs()
        .filter(|input| !input.ends_with(b".so") && !call.device_inputs.contains(input))
        .map(|input| PathBuf::from(as_path(input)));
    let libraries = call.libraries.iter().filter_map(|name| {
        let file = [b"lib", *name, b".a"].concat();
        call.library_paths.iter().map(|directory| as_path(directory).join(as_path(&file))).find(|path| path.is_file())
    });
    let mut inputs = Vec::new();
    for path in named.filter(|path| path.is_file()).chain(libraries) {
        for binary in binary::read(&path, Met::Inside, Depth::LinkInputs) {
            match binary {
                Ok(binary) => {
                    let units = binary.units.iter().filter(|unit| unit.role == Role::Relocatable && unit.has_code());
                    inputs.extend(units.map(|unit| LinkInput { name: binary.name_of(unit), images: unit.images() }));
                }
                Err(error) => warnings.push(format!("the targets of a link input are unchecked: {error}")),
            }
        }
    }
    inputs
}
