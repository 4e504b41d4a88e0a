use std::path::{Path, PathBuf};

use super::{Status, output};
use crate::os::path_bytes;
use crate::text::shown_path;

const HOOKS: &str = include_str!("../../easybuild/nvcc_shim_hooks.py");

#[derive(clap::Args)]
pub struct EasybuildHook {
    /// Your own hooks file; each of its hooks runs before ours
    #[arg(long, value_name = "FILE")]
    with: Option<PathBuf>,
}

impl EasybuildHook {
    /// Prints the hooks with this program's path in them, so that they work where `nvcc-shim` is not on `PATH`.
    pub fn execute(self) -> Status {
        let mut hooks = filled(HOOKS, "PRINTED_BY", &std::env::current_exe().unwrap_or_default());
        if let Some(path) = &self.with {
            let name = shown_path(path);
            let text = std::fs::read(path)
                .map_err(|cause| format!("--with: '{name}' cannot be read: {cause}; name your hooks file"))?;
            if text.is_empty() || memchr::memmem::find(&text, b"\nPRINTED_BY = ").is_some() {
                return Err(format!(
                    "--with: '{name}' is empty or holds nvcc-shim's hooks; name your own, and print to another file"
                )
                .into());
            }
            hooks = filled(&hooks, "SITE_HOOKS", &std::path::absolute(path)?);
        }
        output::print(hooks)?;
        Ok(0)
    }
}

/// Gives the hooks' variable `name` a path as its value.
fn filled(hooks: &str, name: &str, path: &Path) -> String {
    let value = format!("os.fsdecode(b\"{}\")", path_bytes(path).escape_ascii());
    hooks.replacen(&format!("\n{name} = \"\""), &format!("\n{name} = {value}"), 1)
}
