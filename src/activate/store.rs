//! The shim directories and mirrors that `run` keeps in the user's data directory.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_128;

use super::directory::{is_complete, own_program, self_contained, update_mirror};
use super::error::failed;
use super::library::{self, NoInterception};
use super::writer::Writer;
use super::{Access, InstallError, install, mirror};
use crate::os::Environment;
use crate::settings::{Identity, Installed, Settings, setting_entries};
use crate::toolkit::directory::{MIRRORS, RUN_DIRECTORIES, SHIM, data_directory};
use crate::toolkit::{self, Nvcc};

/// Returns the shim for these settings, this toolkit and this build of the program. It installs that if need be.
pub fn ensure_installed(
    settings: &Settings,
    nvcc: Option<&Nvcc>,
    environment: &Environment,
) -> Result<Installed, InstallError> {
    let data = data_directory(environment).ok_or(InstallError::NoDataDirectory)?;
    let directory = data.join(RUN_DIRECTORIES).join(directory_name(settings, nvcc, environment)?);
    refuse_if_shared(&data, &directory.join(SHIM))?;
    if let Some(installed) = Installed::open(&directory).ok().filter(is_complete) {
        // Files come and go in a toolkit while its nvcc stays. A directory that cannot be written still works.
        if let Ok(writer) = Writer::lock(&directory, Access::OwnerOnly) {
            update_mirror(&writer, settings, nvcc, environment)?;
        }
        return Ok(installed);
    }
    let installed =
        install(&directory, Access::OwnerOnly, settings, nvcc, environment).map_err(|error| match error {
            InstallError::Io { .. } => InstallError::InStore(error.into()),
            other => other,
        })?;
    refuse_if_shared(&data, &directory.join(SHIM))?;
    Ok(installed)
}

/// Returns the directory that a build under `run` is to take for the toolkit.
///
/// Where interception catches its nvcc, that is the toolkit itself, so that the build records no path of ours. conda's
/// and pip's layouts need a mirror, which is the same for every policy.
pub fn cuda_home_for_run(installed: &Installed, environment: &Environment) -> Result<PathBuf, InstallError> {
    let nvcc = match &installed.seal.compiler {
        Some(compiler) if installed.seal.settings.intercepts() && !compiler.is_wrapper => compiler.as_recorded(),
        _ => return Ok(installed.directory.clone()),
    };
    if let Some(root) = toolkit::nvidia_layout_root(&nvcc) {
        return Ok(root);
    }
    let key =
        format!("{:?}", (&nvcc.path, &nvcc.supplements.library_roots, toolkit::own_cuda_home(&nvcc, environment)));
    let data = data_directory(environment).ok_or(InstallError::NoDataDirectory)?;
    let directory = data.join(MIRRORS).join(format!("{:016x}", xxh3_128(key.as_bytes()) as u64));
    // A mirror's nvcc is only a link to the toolkit's, which may well belong to someone else.
    refuse_if_shared(&data, &directory.join("bin"))?;
    let mut links = toolkit::links_for_mirror(&nvcc, environment);
    links.insert(SHIM.into(), nvcc.path);
    match Writer::lock(&directory, Access::OwnerOnly) {
        Ok(writer) => mirror::update(&writer, &links)?,
        // A directory that cannot be written still works.
        Err(_) if directory.join(SHIM).exists() => {}
        Err(_) => return Ok(installed.directory.clone()),
    }
    Ok(directory)
}

pub fn can_intercept(environment: &Environment) -> Result<(), NoInterception> {
    library::for_directory(&data_directory(environment).unwrap_or_default()).map(drop)
}

/// Returns a hash of everything that the directory is made from.
fn directory_name(settings: &Settings, nvcc: Option<&Nvcc>, environment: &Environment) -> Result<String, InstallError> {
    let compiler = nvcc.map(|nvcc| description(nvcc, environment)).transpose()?;
    let key =
        postcard::to_allocvec(&(setting_entries(&self_contained(settings)?), compiler, xxh3_128(&own_program()?)));
    Ok(format!("{:016x}", xxh3_128(&key.unwrap_or_default()) as u64))
}

/// Returns what identifies a compiler. It runs the compiler only if that is a wrapper.
fn description(nvcc: &Nvcc, environment: &Environment) -> Result<Vec<OsString>, InstallError> {
    let identity = Identity::without_digest(&nvcc.path).map_err(failed("read", &nvcc.path))?;
    let mut parts = vec![nvcc.path.clone().into(), identity.to_string().into()];
    parts.push(format!("{:?}", nvcc.supplements).into());
    if nvcc.is_wrapper {
        parts.push(nvcc.version(environment)?.to_string().into());
        parts.push(nvcc.home(environment).unwrap_or_default().into());
    }
    parts.extend(toolkit::own_cuda_home(nvcc, environment).map(PathBuf::into_os_string));
    Ok(parts)
}

/// Fails if another user could change `innermost`, or a directory between it and the user's `data` directory.
fn refuse_if_shared(data: &Path, innermost: &Path) -> Result<(), InstallError> {
    const STICKY: u32 = 0o1000;
    let user = nix::unistd::geteuid().as_raw();
    for path in innermost.ancestors().take_while(|path| path.starts_with(data)) {
        let Ok(file) = path.metadata() else { continue };
        if path != data && file.uid() != user {
            return Err(InstallError::OthersOwn { path: path.into(), owner: file.uid() });
        }
        // The data directory itself may be writable by the user's private group, or by everyone if it is sticky.
        let is_shared = if path == data { file.mode() & (STICKY | 0o002) == 0o002 } else { file.mode() & 0o022 != 0 };
        if is_shared {
            return Err(InstallError::Shared(path.into()));
        }
    }
    Ok(())
}
