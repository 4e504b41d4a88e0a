//! The shim directories and mirrors that `run` keeps in the user's data directory.

use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_128;

use super::directory::{is_complete, own_program, self_contained, update_mirror};
use super::library::{self, NoInterception};
use super::{InstallError, install};
use crate::os::{Environment, as_path};
use crate::settings::{Installed, Settings, setting_entries, supplement_entries};
use crate::store::shim_directory::{SHIM, USES};
use crate::store::{Access, Area, CacheKey, DataDirectory, StoreError, Writer};
use crate::toolkit::{self, Nvcc};

/// Returns the shim for these settings, this toolkit and this build of the program. It installs that if need be.
pub fn ensure_installed(
    settings: &Settings,
    nvcc: Option<&Nvcc>,
    environment: &Environment,
) -> Result<Installed, InstallError> {
    let data = DataDirectory::locate(environment)?;
    let directory = data.entry(Area::Shims, key_of_shim(settings, nvcc, environment)?);
    data.refuse_if_shared(&directory.join(SHIM))?;
    data.make(Area::Shims)?;
    if let Some(installed) = Installed::open(&directory).ok().filter(is_complete) {
        // Files come and go in a toolkit while its nvcc stays. A directory that cannot be written still works.
        if let Ok(writer) = Writer::lock(&directory, Access::OwnerOnly(&data)) {
            update_mirror(&writer, settings, nvcc, environment)?;
        }
        return Ok(installed);
    }
    let installed = match install(&directory, Access::OwnerOnly(&data), settings, nvcc, environment) {
        Err(InstallError::Store(error)) => return Err(error.in_data_directory().into()),
        installed => installed?,
    };
    data.refuse_if_shared(&directory.join(SHIM))?;
    Ok(installed)
}

/// Returns the directory that a build under `run` is to take for the toolkit.
///
/// Where interception catches its nvcc, that is the toolkit itself, so that the build records no path of ours. conda's
/// and pip's layouts need a mirror, which is the same for every policy.
pub fn cuda_home_for_run(installed: &Installed, environment: &Environment) -> Result<PathBuf, StoreError> {
    let nvcc = match &installed.seal.compiler {
        Some(compiler) if installed.seal.settings.intercepts() && !compiler.is_wrapper => compiler.as_recorded(),
        _ => return Ok(installed.directory.clone()),
    };
    if let Some(root) = toolkit::nvidia_layout_root(&nvcc) {
        return Ok(root);
    }
    let data = DataDirectory::locate(environment)?;
    let directory = data.entry(Area::Mirrors, key_of_mirror(&nvcc, environment));
    // A mirror's nvcc is only a link to the toolkit's, which may well belong to someone else.
    data.refuse_if_shared(&directory.join("bin"))?;
    let mut links = toolkit::links_for_mirror(&nvcc, environment);
    links.insert(SHIM.into(), nvcc.path);
    match Writer::lock(&directory, Access::OwnerOnly(&data)) {
        Ok(writer) => writer.update_links(&links)?,
        // A directory that cannot be written still works.
        Err(_) if directory.join(SHIM).exists() => {}
        Err(_) => return Ok(installed.directory.clone()),
    }
    if let Ok(writer) = Writer::lock(&installed.directory, Access::OwnerOnly(&data)) {
        writer.link(&Path::new(USES).join("mirror"), &directory.canonicalize().unwrap_or(directory.clone()))?;
    }
    Ok(directory)
}

pub fn can_intercept(environment: &Environment) -> Result<(), NoInterception> {
    let root = DataDirectory::locate(environment).map(|data| data.root());
    library::for_directory(&root.unwrap_or_default()).map(drop)
}

/// Returns all that decides which files a mirror links to.
fn key_of_mirror(nvcc: &Nvcc, environment: &Environment) -> CacheKey {
    let mut key = CacheKey::default();
    key.add("nvcc", &nvcc.path);
    key.add_each("PyTorch's root", &nvcc.supplements.pytorch_roots);
    key.add_each("library root", &nvcc.supplements.library_roots);
    key.add_each("CUDA_HOME", toolkit::own_cuda_home(nvcc, environment));
    key
}

/// Returns all that a shim directory is made from. It runs the compiler only if that is a wrapper.
fn key_of_shim(settings: &Settings, nvcc: Option<&Nvcc>, environment: &Environment) -> Result<CacheKey, InstallError> {
    let mut key = nvcc.map(|nvcc| key_of_mirror(nvcc, environment)).unwrap_or_default();
    key.add("program", xxh3_128(&own_program()?).to_string());
    for (name, value) in setting_entries(&self_contained(settings)?) {
        key.add(name, as_path(&value));
    }
    let Some(nvcc) = nvcc else { return Ok(key) };
    key.add_file("nvcc", &nvcc.path);
    for (name, value) in supplement_entries(&nvcc.supplements) {
        key.add(name, as_path(&value));
    }
    if nvcc.is_wrapper {
        key.add("version", nvcc.version(environment)?.to_string());
        key.add_each("real compiler's directory", nvcc.home(environment));
    }
    Ok(key)
}
