use std::path::PathBuf;

use super::{Status, output};
use crate::activate::{Activation, Redirect, ScriptFormat, Usage};
use crate::os::Environment;
use crate::settings::Installed;
use crate::toolkit::{PyTorch, PythonPath};

#[derive(clap::Args)]
pub struct Env {
    /// The language to print in
    #[arg(long, default_value = "sh", ignore_case = true)]
    format: ScriptFormat,
    /// A directory that install made
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

impl Env {
    /// Prints the script that activates an installed shim directory.
    pub fn execute(self, environment: &Environment) -> Status {
        let (installed, pytorch) =
            (Installed::open(&self.directory)?, PyTorch::find(&PythonPath::of(None, environment)));
        let usage = Usage {
            redirect: Redirect::Every,
            cuda_home: &installed.directory,
            command: &[],
            pytorch: pytorch.as_ref(),
        };
        output::print(Activation::of(&installed, &usage, environment).script(self.format, environment))?;
        Ok(0)
    }
}
