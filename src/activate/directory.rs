//! Writing an installed directory, so that it is never half of one shim and half of another.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use xxhash_rust::xxh3::xxh3_128;

use super::{InstallError, library};
use crate::os::preload::LIBRARY;
use crate::os::{self, Environment, Word, path_bytes};
use crate::settings::{self, Identity, Installed, Seal, SealError, SealedCompiler, Settings, Switch};
use crate::store::shim_directory::{
    CATCHER, HEADER, LINK_ONLY, PROBE_HEADER, PYTHON_MODULES, REAL_NVCC, SHIM, STAND_INS, USES,
};
use crate::store::{Access, Content, StoreError, Writer};
use crate::text::joined;
use crate::toolkit::{self, DEVICE_QUERY, DRIVER_LIBRARIES, NVIDIA_SMI, Nvcc};

const PYTHON_SOURCES: [(&str, &str); 2] = [
    ("nvcc_shim_torch.py", include_str!("../../python/nvcc_shim_torch.py")),
    ("sitecustomize.py", include_str!("../../python/sitecustomize.py")),
];

/// A header's path must not hold these. nvcc quotes it only partly for a shell, and make reads it from the dependency file.
const UNSAFE_IN_HEADER_PATH: &[u8] = b"`\"'\\[]$#%;|\n\r\t";

/// Checks the settings against the toolkit and installs them. A directory that already holds them is left as it is.
pub fn install(
    directory: &Path,
    access: Access,
    settings: &Settings,
    nvcc: Option<&Nvcc>,
    environment: &Environment,
) -> Result<Installed, InstallError> {
    if nvcc.is_none() && settings.intercept == Some(Switch::Off) {
        return Err(InstallError::AnyWithoutInterception);
    }
    let compiler = nvcc.map(|nvcc| checked(nvcc, settings, environment)).transpose()?;
    let seal = Seal { compiler, settings: self_contained(settings)? };
    let shim = std::path::absolute(directory.join(SHIM)).map_err(StoreError::cannot("find", directory))?;
    let SealedProgram { program, digest, header } =
        SealedProgram::new(own_program()?, &seal).map_err(|cause| InstallError::Seal { path: shim.clone(), cause })?;
    if path_bytes(&shim).contains(&b':') {
        return Err(InstallError::Colon(directory.into()));
    }
    if shim.symlink_metadata().is_ok() && !toolkit::is_shim(&shim) {
        return Err(InstallError::ForeignNvcc(shim));
    }
    let root = std::path::absolute(directory).map_err(StoreError::cannot("find", directory))?;
    let library = if settings.intercepts() { Some(library::for_directory(&root)?) } else { None };

    let writer = Writer::lock(directory, access)?;
    let modified = modification_time(digest, &writer.root);
    let is_current = writer.holds(SHIM, &program)
        && fs::metadata(&shim).and_then(|old| old.modified()).is_ok_and(|old| old == modified);
    if !is_current {
        // Whichever shim a kill leaves from here on, the next build sees a changed header and rebuilds.
        writer.replace(HEADER, Content::Data(b"/* nvcc-shim: an install has not finished. */\n"))?;
    }
    update_mirror(&writer, settings, nvcc, environment)?;
    if !is_current {
        writer.replace(SHIM, Content::Program { bytes: &program, modified })?;
    }
    if let Some(library) = library {
        writer.update(LIBRARY, &library)?;
    }
    if let Some(text) = probe_header(settings) {
        writer.update(PROBE_HEADER, text.as_bytes())?;
        for (name, text) in PYTHON_SOURCES {
            writer.update(&format!("{PYTHON_MODULES}/{name}"), text.as_bytes())?;
        }
    }
    writer.update(HEADER, header.as_bytes())?;
    if nvcc.is_some() && include_option(&writer.root.join(HEADER)).is_none() {
        os::warn(format_args!(
            "nvcc cannot include a header from '{}', so builds will not notice a new policy. \
             Choose a plainer name, or clean after each reinstall.",
            crate::text::shown_path(directory)
        ));
    }
    Ok(Installed::open(directory)?)
}

/// A copy of this program with a seal in it.
struct SealedProgram {
    program: Vec<u8>,
    /// A hash of all in it that can change what nvcc builds.
    digest: u128,
    /// The text of the header that builds depend on.
    header: String,
}

impl SealedProgram {
    /// Seals a copy of this program. Its digest leaves the threads out, as they do not change what is built.
    fn new(mut program: Vec<u8>, seal: &Seal) -> Result<Self, SealError> {
        seal.without_threads().write_into(&mut program)?;
        let digest = xxh3_128(&program);
        seal.write_into(&mut program)?;
        Ok(Self { program, digest, header: header(seal)? })
    }
}

/// Checks that an nvcc suits the settings, and returns what the seal stores of it.
fn checked(nvcc: &Nvcc, settings: &Settings, environment: &Environment) -> Result<SealedCompiler, InstallError> {
    let release = nvcc.release(environment)?.clone();
    settings::check_version(settings, &nvcc.path, release.version)?.into_iter().for_each(os::warn);
    settings::check_targets(settings, &nvcc.path, &release)?;
    let identity = Identity::of(&nvcc.path).map_err(StoreError::cannot("read", &nvcc.path))?;
    Ok(SealedCompiler {
        path: nvcc.path.clone(),
        is_wrapper: nvcc.is_wrapper,
        identity,
        release,
        supplements: nvcc.supplements.clone(),
    })
}

/// Links the toolkit's files and the stand-in programs into a shim directory, so that it can serve as `CUDA_HOME`.
pub(super) fn update_mirror(
    writer: &Writer,
    settings: &Settings,
    nvcc: Option<&Nvcc>,
    environment: &Environment,
) -> Result<(), InstallError> {
    let mut links = nvcc.map(|nvcc| toolkit::links_for_mirror(nvcc, environment)).unwrap_or_default();
    links.extend(nvcc.map(|nvcc| (REAL_NVCC.into(), nvcc.path.clone())));
    for (index, path) in nvcc.iter().flat_map(|nvcc| nvcc.supplements.paths()).enumerate() {
        links.insert(Path::new(USES).join(index.to_string()), path.clone());
    }
    for (stub, soname) in DRIVER_LIBRARIES.iter().map(|library| (library.stub(), library.soname())) {
        if let Some(file) = links.get(&stub).cloned() {
            links.insert(Path::new(LINK_ONLY).join(soname), file);
        }
    }
    links.insert(CATCHER.into(), Path::new("../..").join(SHIM));
    if !settings.shown_gpus().is_empty() {
        let shim = Path::new("../../..").join(SHIM);
        links.extend([NVIDIA_SMI, DEVICE_QUERY].map(|name| (Path::new(STAND_INS).join(name), shim.clone())));
        links.extend(nvcc.map(|_| (Path::new("bin").join(DEVICE_QUERY), "nvcc".into())));
    }
    Ok(writer.update_links(&links)?)
}

/// Returns the header that shows the policy's GPUs to a probe, if any are to be shown.
fn probe_header(settings: &Settings) -> Option<String> {
    let gpus = joined(settings.shown_gpus(), ", ");
    if gpus.is_empty() { None } else { Some(include_str!("probe.h").replace("@GPUS@", &gpus)) }
}

/// Returns true if the install ran to its end. The header shows that, because it is written last.
pub(super) fn is_complete(installed: &Installed) -> bool {
    let written = fs::read_to_string(installed.directory.join(HEADER));
    written.is_ok_and(|text| header(&installed.seal).is_ok_and(|header| text == header))
}

/// Returns the text of the header that every compile depends on. It changes whenever the settings do.
fn header(seal: &Seal) -> Result<String, SealError> {
    Ok(format!(
        "/* nvcc-shim seal {:032x}: a new one makes Make and Ninja rebuild. */\n",
        xxh3_128(&seal.without_threads().encode()?)
    ))
}

/// Returns a time between 2001 and 2021 that differs for each shim, because caches recognise a compiler by its size and
/// time. It depends on the directory too, as a cached dependency file names a header in that directory.
fn modification_time(program: u128, root: &Path) -> SystemTime {
    let digest = program ^ xxh3_128(path_bytes(root));
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000 + (digest % 630_000_000) as u64)
}

pub(super) fn own_program() -> Result<Vec<u8>, StoreError> {
    let path = Path::new("/proc/self/exe");
    fs::read(path).map_err(StoreError::cannot("read", path))
}

/// Returns the settings with absolute paths, so that they depend on neither `PATH` nor the working directory.
pub fn self_contained(settings: &Settings) -> Result<Settings, InstallError> {
    let mut settings = settings.clone();
    // The seal records the compiler separately, with its libraries.
    settings.libraries = None;
    if !settings.takes_any_nvcc() {
        settings.nvcc = None;
    }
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
        *name = std::path::absolute(&path).map_err(StoreError::cannot("find", &path))?.into();
    }
    if let Some(journal) = &mut settings.journal {
        *journal = std::path::absolute(&journal).map_err(StoreError::cannot("find", Path::new(&journal)))?.into();
    }
    Ok(settings)
}

/// Returns the option that includes a header, or `None` if the header is missing or nvcc cannot take its path.
pub fn include_option(header: &Path) -> Option<Word> {
    let path = path_bytes(header);
    if path.iter().any(|byte| UNSAFE_IN_HEADER_PATH.contains(byte)) || !header.exists() {
        return None;
    }
    let quote: &[u8] = if path.contains(&b',') { b"\"" } else { b"" };
    Some(os::word([b"--pre-include=", quote, path, quote].concat()))
}
