use super::{Outcome, output};

const HOOKS: &str = include_str!("../../easybuild/nvcc_shim_hooks.py");
const PROGRAM_LINE: &str = "PRINTED_BY = \"\"";

/// Prints the hooks with this program's path in them, so that they work where `nvcc-shim` is not on `PATH`.
pub fn execute() -> Outcome {
    // A JSON string is also a Python one.
    let program = std::env::current_exe()
        .ok()
        .and_then(|path| serde_json::to_string(&path).ok())
        .unwrap_or_else(|| "\"\"".into());
    output::print(HOOKS.replacen(PROGRAM_LINE, &format!("PRINTED_BY = {program}"), 1))?;
    Ok(0)
}
