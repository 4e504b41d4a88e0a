use std::path::PathBuf;

use super::settings::SettingOptions;
use super::{Outcome, output};
use crate::install::{Access, install};
use crate::os::{Environment, for_shell, path_bytes};

#[derive(clap::Args)]
pub struct Install {
    #[command(flatten)]
    settings: SettingOptions,
    /// The directory to make or update
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

impl Install {
    pub fn execute(self, environment: &Environment) -> Outcome {
        let (settings, nvcc) = self.settings.for_install(environment)?;
        let installed = install(&self.directory, Access::ByUmask, &settings, &nvcc, environment)?;
        let (seal, directory) = (&installed.seal, for_shell(path_bytes(&installed.directory)));
        let summary = format!(
            "{} builds {} with CUDA {}\n",
            installed.shim().display(),
            seal.settings.general,
            seal.compiler.release.version
        );
        output::print(format!("{summary}Activate it with: eval \"$(nvcc-shim env {directory})\"\n"))?;
        Ok(0)
    }
}
