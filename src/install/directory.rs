//! Writing an installed directory, so that it is never half of one shim and half of another.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::xxh3_128;

use super::writer::Writer;
use super::{Identity, Seal, SealError, mirror};
use crate::os::{self, Environment, Word, path_bytes};
use crate::policy::{self, Misfit, Settings};
use crate::toolkit::{self, AskError, Nvcc, REAL_NVCC_LINK};

const SHIM: &str = "bin/nvcc";
pub(super) const PRIVATE: &str = "share/nvcc-shim";
const HEADER: &str = "share/nvcc-shim/policy.h";
/// nvcc hands paths to a shell half quoted, and Make reads them back from the dependency file.
const UNSAFE_IN_HEADER_PATH: &[u8] = b"`\"'\\[]$#%;|\n\r\t";

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("cannot {action} '{}': {cause}; check the path, its permissions and the free space", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("'{}' is not a shim, so it stays; install into a directory of its own", .0.display())]
    ForeignNvcc(PathBuf),
    #[error("'{}' has a colon in it, so it cannot stand on PATH; choose another directory", .0.display())]
    Colon(PathBuf),
    #[error("'{}' holds no installed shim; make one with nvcc-shim install", .0.display())]
    NotInstalled(PathBuf),
    #[error("'{}': {cause}", path.display())]
    Seal { path: PathBuf, cause: SealError },
    #[error("{setting}: '{}' is not a program on PATH; install it, or give its path", name.display())]
    NoProgram { setting: &'static str, name: PathBuf },
    #[error(
        "neither XDG_DATA_HOME nor HOME is an absolute path, so run has no place for its shim; set one, or use nvcc-shim install"
    )]
    NoDataDirectory,
    #[error("others can write to '{}', so they could replace the compiler; run chmod go-w on it, or set XDG_DATA_HOME to a directory of your own", .0.display())]
    Shared(PathBuf),
    #[error("{0}. XDG_DATA_HOME gives run another place")]
    InStore(Box<InstallError>),
    #[error(transparent)]
    Ask(#[from] AskError),
    #[error(transparent)]
    Misfit(#[from] Misfit),
}

pub(super) fn failed<'a>(action: &'static str, path: &'a Path) -> impl Fn(io::Error) -> InstallError + 'a {
    move |cause| InstallError::Io { action, path: path.into(), cause }
}

/// A directory with a sealed shim in it.
pub struct Installed {
    pub directory: PathBuf,
    pub seal: Seal,
}

impl Installed {
    pub fn open(directory: &Path) -> Result<Self, InstallError> {
        let directory =
            std::path::absolute(directory).map_err(failed("find", directory))?.components().collect::<PathBuf>();
        let path = directory.join(SHIM);
        let program = toolkit::is_shim(&path).then(|| fs::read(&path)).transpose().map_err(failed("read", &path))?;
        match program
            .map(|program| Seal::in_program(&program))
            .transpose()
            .map_err(|cause| InstallError::Seal { path, cause })?
            .flatten()
        {
            Some(seal) => Ok(Self { directory, seal }),
            None => Err(InstallError::NotInstalled(directory)),
        }
    }

    pub fn shim(&self) -> PathBuf {
        self.directory.join(SHIM)
    }

    /// The header is written last, so it tells whether an install ran to its end.
    pub(super) fn is_complete(&self) -> bool {
        fs::read(self.directory.join(HEADER))
            .is_ok_and(|text| header(&self.seal).is_ok_and(|header| text == header.as_bytes()))
    }
}

/// Checks the settings against the toolkit and installs them. A directory that already holds them is left as it is.
pub fn install(
    directory: &Path,
    settings: &Settings,
    nvcc: &Nvcc,
    environment: &Environment,
) -> Result<Installed, InstallError> {
    let release = nvcc.release(environment)?.clone();
    policy::check_version(settings, &nvcc.path, release.version)?.into_iter().for_each(os::warn);
    policy::check_targets(settings, &nvcc.path, &release)?;
    let identity = Identity::of(&nvcc.path).map_err(failed("read", &nvcc.path))?;
    let seal = Seal {
        settings: self_contained(settings)?,
        nvcc: nvcc.path.clone().into(),
        nvcc_is_wrapper: nvcc.is_wrapper,
        identity,
        release,
    };

    let shim = std::path::absolute(directory.join(SHIM)).map_err(failed("find", directory))?;
    let sealing = |cause| InstallError::Seal { path: shim.clone(), cause };
    let mut program = own_program()?;
    seal.write_into(&mut program).map_err(sealing)?;
    let header = header(&seal).map_err(sealing)?;
    if path_bytes(&shim).contains(&b':') {
        return Err(InstallError::Colon(directory.into()));
    }
    if shim.symlink_metadata().is_ok() && !toolkit::is_shim(&shim) {
        return Err(InstallError::ForeignNvcc(shim));
    }

    let writer = Writer::lock(directory)?;
    let modified = modification_time(&program, &writer.root);
    let is_current = fs::read(&shim).is_ok_and(|old| old == program)
        && fs::metadata(&shim).and_then(|old| old.modified()).is_ok_and(|old| old == modified);
    if !is_current {
        // Whichever shim a kill leaves from here on, the next build sees a changed header and rebuilds.
        writer.replace(HEADER, b"/* nvcc-shim: an install has not finished. */\n", 0o644, None)?;
    }
    let mut links = toolkit::links_for_mirror(nvcc, environment);
    links.insert(REAL_NVCC_LINK.into(), nvcc.path.clone());
    mirror::update(&writer, &links)?;
    if !is_current {
        writer.replace(SHIM, &program, 0o755, Some(modified))?;
    }
    if !fs::read(writer.root.join(HEADER)).is_ok_and(|old| old == header.as_bytes()) {
        writer.replace(HEADER, header.as_bytes(), 0o644, None)?;
    }
    if policy_header_option(&writer.root).is_none() {
        os::warn(format_args!(
            "nvcc cannot include a header from '{}', so builds will not notice a new policy; choose a plainer name, or clean after each reinstall",
            directory.display()
        ));
    }
    Installed::open(directory)
}

/// The option that makes the policy of the shim in `root` a dependency of what it compiles.
pub fn policy_header_option(root: &Path) -> Option<Word> {
    let header = root.join(HEADER);
    let path = path_bytes(&header);
    let quote: &[u8] = if path.contains(&b',') { b"\"" } else { b"" };
    (!path.iter().any(|byte| UNSAFE_IN_HEADER_PATH.contains(byte)) && header.exists())
        .then(|| os::word([b"--pre-include=", quote, path, quote].concat()))
}

fn header(seal: &Seal) -> Result<String, SealError> {
    Ok(format!("/* nvcc-shim seal {:032x}: a new one makes Make and Ninja rebuild. */\n", xxh3_128(&seal.encode()?)))
}

/// A moment between 2001 and 2021, since caches know a compiler by its size and time. The directory counts too: a
/// cached dependency file names the header of the shim that made it.
fn modification_time(program: &[u8], root: &Path) -> SystemTime {
    let digest = xxh3_128(program) ^ xxh3_128(path_bytes(root));
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000 + (digest % 630_000_000) as u64)
}

pub(super) fn own_program() -> Result<Vec<u8>, InstallError> {
    let path = Path::new("/proc/self/exe");
    fs::read(path).map_err(failed("read", path))
}

/// The settings with nothing left to `PATH` or the working directory.
pub fn self_contained(settings: &Settings) -> Result<Settings, InstallError> {
    let mut settings = Settings { nvcc: None, ..settings.clone() };
    for (setting, name) in
        [("launcher", settings.launcher.first_mut()), ("host-compiler", settings.host_compiler.as_mut())]
    {
        let Some(name) = name else { continue };
        // -ccbin also takes a directory.
        let directory = Some(PathBuf::from(&name))
            .filter(|path| setting != "launcher" && path_bytes(path).contains(&b'/') && path.is_dir());
        let path = directory
            .or_else(|| which::which(&name).ok())
            .ok_or_else(|| InstallError::NoProgram { setting, name: name.clone().into() })?;
        *name = std::path::absolute(&path).map_err(failed("find", &path))?.into();
    }
    if let Some(journal) = &mut settings.journal {
        *journal = std::path::absolute(&journal).map_err(failed("find", Path::new(&journal)))?.into();
    }
    Ok(settings)
}
