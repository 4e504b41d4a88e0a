//! The lasting per-user directories of `run`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_128;

use super::directory::{failed, own_program, self_contained};
use super::{Identity, InstallError, Installed, install};
use crate::os::Environment;
use crate::policy::Settings;
use crate::toolkit::Nvcc;
use crate::verdict::RUN_DIRECTORIES;

/// The shim for these settings, this toolkit and this build of the program. Finding one that exists starts no process.
pub fn ensure_installed(
    settings: &Settings,
    nvcc: &Nvcc,
    environment: &Environment,
) -> Result<Installed, InstallError> {
    let identity = Identity::of(&nvcc.path).map_err(failed("read", &nvcc.path))?;
    let key =
        postcard::to_allocvec(&(self_contained(settings)?, nvcc.path.as_os_str(), identity, xxh3_128(&own_program()?)));
    let data = data_directory(environment).ok_or(InstallError::NoDataDirectory)?;
    let directory = data.join(RUN_DIRECTORIES).join(format!("{:016x}", xxh3_128(&key.unwrap_or_default()) as u64));
    refuse_if_shared(&data, &directory)?;
    if let Some(installed) = Installed::open(&directory).ok().filter(Installed::is_complete) {
        return Ok(installed);
    }
    let installed = install(&directory, settings, nvcc, environment).map_err(|error| match error {
        InstallError::Io { .. } => InstallError::InStore(error.into()),
        other => other,
    })?;
    refuse_if_shared(&data, &directory)?;
    Ok(installed)
}

fn data_directory(environment: &Environment) -> Option<PathBuf> {
    let absolute = |name| environment.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
    absolute("XDG_DATA_HOME").or_else(|| Some(absolute("HOME")?.join(".local/share")))
}

fn refuse_if_shared(data: &Path, directory: &Path) -> Result<(), InstallError> {
    const STICKY: u32 = 0o1000;
    let user = nix::unistd::geteuid().as_raw();
    let shim = directory.join("bin/nvcc");
    for path in shim.ancestors().take_while(|path| path.starts_with(data)) {
        let Ok(file) = path.metadata() else { continue };
        // The data directory is not ours to make: a private group may write to it, and a sticky one protects our part.
        let is_shared = if path == data {
            file.mode() & (STICKY | 0o002) == 0o002
        } else {
            file.uid() != user || file.mode() & 0o022 != 0
        };
        if is_shared {
            return Err(InstallError::Shared(path.into()));
        }
    }
    Ok(())
}
