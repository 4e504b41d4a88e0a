//! The lasting per-user directories of `run`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_128;

use super::directory::{is_complete, own_program, self_contained, update_mirror};
use super::error::failed;
use super::seal::setting_entries;
use super::writer::Writer;
use super::{Access, Identity, InstallError, Installed, install};
use crate::os::Environment;
use crate::policy::Settings;
use crate::toolkit::directory::{RUN_DIRECTORIES, SHIM, data_directory};
use crate::toolkit::{self, Nvcc};

/// The shim for these settings, this toolkit and this build of the program.
pub fn ensure_installed(
    settings: &Settings,
    nvcc: &Nvcc,
    environment: &Environment,
) -> Result<Installed, InstallError> {
    let data = data_directory(environment).ok_or(InstallError::NoDataDirectory)?;
    let directory = data.join(RUN_DIRECTORIES).join(directory_name(settings, nvcc, environment)?);
    refuse_if_shared(&data, &directory)?;
    if let Some(installed) = Installed::open(&directory).ok().filter(is_complete) {
        // Files come and go in a toolkit while its nvcc stays. A directory that cannot be written still works.
        if let Ok(writer) = Writer::lock(&directory, Access::OwnerOnly) {
            update_mirror(&writer, nvcc, environment)?;
        }
        return Ok(installed);
    }
    let installed =
        install(&directory, Access::OwnerOnly, settings, nvcc, environment).map_err(|error| match error {
            InstallError::Io { .. } => InstallError::InStore(error.into()),
            other => other,
        })?;
    refuse_if_shared(&data, &directory)?;
    Ok(installed)
}

/// A digest of all that the directory is made from. Only a wrapper needs to be asked for that.
fn directory_name(settings: &Settings, nvcc: &Nvcc, environment: &Environment) -> Result<String, InstallError> {
    let identity = Identity::without_digest(&nvcc.path).map_err(failed("read", &nvcc.path))?.to_string();
    let behind_wrapper = if nvcc.is_wrapper {
        Some((nvcc.version(environment)?.to_string(), nvcc.home(environment).map(PathBuf::into_os_string)))
    } else {
        None
    };
    let cuda_home = toolkit::own_cuda_home(nvcc, environment).map(PathBuf::into_os_string);
    let compiler = (nvcc.path.as_os_str(), identity, behind_wrapper, cuda_home);
    let key =
        postcard::to_allocvec(&(setting_entries(&self_contained(settings)?), compiler, xxh3_128(&own_program()?)));
    Ok(format!("{:016x}", xxh3_128(&key.unwrap_or_default()) as u64))
}

fn refuse_if_shared(data: &Path, directory: &Path) -> Result<(), InstallError> {
    const STICKY: u32 = 0o1000;
    let user = nix::unistd::geteuid().as_raw();
    let shim = directory.join(SHIM);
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
