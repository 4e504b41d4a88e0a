use std::path::PathBuf;

use super::settings::{SettingOptions, compiler_to_install};
use super::{Status, output};
use crate::activate::install;
use crate::os::{Environment, path_bytes};
use crate::store::{Access, DataDirectory, Lease};
use crate::text::for_shell;
use crate::toolkit::PythonPath;

#[derive(clap::Args)]
pub struct Install {
    #[command(flatten)]
    settings: SettingOptions,
    /// The directory to make or update
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

impl Install {
    /// Makes a shim directory with the settings sealed in, and says how to activate it.
    pub fn execute(self, environment: &Environment) -> Status {
        let in_force = self.settings.for_install(environment)?;
        let data = DataDirectory::locate(environment).ok();
        let lease = Lease::take(data.filter(|data| in_force.settings.chooses_nvcc_itself() || data.root().exists()));
        let nvcc = compiler_to_install(&in_force, &PythonPath::of(None, environment), environment)?;
        let installed = install(&self.directory, Access::ByUmask, &in_force.settings, nvcc.as_ref(), environment)?;
        lease.keep_for_install(&installed.directory);
        let (seal, directory) = (&installed.seal, for_shell(path_bytes(&installed.directory)));
        let toolkit =
            seal.compiler.as_ref().map_or("any nvcc".into(), |compiler| format!("CUDA {}", compiler.release.version));
        let summary = format!("{} builds {} with {toolkit}\n", installed.shim().display(), seal.settings.general);
        output::print(format!("{summary}Activate it with: eval \"$(nvcc-shim env {directory})\"\n"))?;
        Ok(0)
    }
}
