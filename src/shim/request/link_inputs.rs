//! What a link takes in. Every link runs nvlink, with or without `-rdc`.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::binary::{self, Depth, Reached, Role};
use crate::nvcc::Invocation;
use crate::os::{Bytes, Environment, as_path};
use crate::plan::LinkInput;

/// Returns the objects and static libraries of the call, wherever nvlink would find them.
pub fn files(call: &Invocation, environment: &Environment) -> Vec<PathBuf> {
    let own = call.library_paths.iter().copied().chain(nvlink_values(call, b"-L"));
    let from_variable = environment.get("LIBRARY_PATH").into_iter().flat_map(std::env::split_paths);
    let directories: Vec<_> = own.map(|path| as_path(path).to_owned()).chain(from_variable).collect();
    let libraries = call.libraries.iter().copied().chain(nvlink_values(call, b"-l")).filter_map(|name| {
        let file = name.strip_prefix(b":").map_or_else(|| [b"lib", name, b".a"].concat(), <[u8]>::to_vec);
        directories.iter().map(|directory| directory.join(as_path(&file))).find(|path| path.is_file())
    });
    let objects = call.inputs().filter(|input| {
        !input.ends_with(b".so") && !call.device_inputs.contains(input) && !call.sources.contains(input)
    });
    let archives = call.nvlink_options.iter().copied().filter(|word| word.ends_with(b".a") && !word.starts_with(b"-"));
    let named = objects.chain(archives).map(|input| as_path(input).to_owned());
    let mut seen = HashSet::new();
    named.chain(libraries).filter(|path| seen.insert(path.clone())).collect()
}

/// Returns the values of an option for nvlink, written as `-Xnvlink -Lvalue` or as `-Xnvlink -L,value`.
fn nvlink_values(call: &Invocation, option: Bytes) -> impl Iterator<Item = Bytes> {
    let words = &call.nvlink_options;
    words.iter().enumerate().filter_map(move |(index, word)| match word.strip_prefix(option)? {
        b"" => words.get(index + 1).copied(),
        value => Some(value),
    })
}

/// Returns the relocatable code in those files. A missing file is left for nvcc to report.
pub fn read(call: &Invocation, environment: &Environment, warnings: &mut Vec<String>) -> Vec<LinkInput> {
    let mut inputs = Vec::new();
    for path in files(call, environment) {
        for binary in binary::read(&path, Reached::Inside, Depth::LinkInputs) {
            match binary {
                Ok(binary) => {
                    let units = binary.with_role(Role::Relocatable).filter(|unit| unit.has_code());
                    inputs.extend(units.map(|unit| LinkInput { name: binary.name_of(unit), images: unit.images() }));
                }
                Err(error) if error.is_passed_over || !path.exists() => {}
                Err(error) => {
                    warnings.push(format!("the link may drop the kernels of an input that cannot be read. {error}"))
                }
            }
        }
    }
    inputs
}
