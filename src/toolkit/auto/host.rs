//! Making a toolkit work with this machine's host compiler and C library. A trial compile finds the trouble, and proves the remedy.

use std::collections::BTreeSet;
use std::env::consts::ARCH;
use std::env::split_paths;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::clients::{self, Client, Order};
use super::error::AutoError;
use crate::causes::{Cause, Messages};
use crate::os::{self, Environment};
use crate::store::{CacheEntry, CacheKey, DataDirectory, Fetched, StoreError};
use crate::toolkit::{self, Nvcc, Supplements};

const HOST_COMPILERS: &str = "{g++,clang++,g++-[0-9]*,clang++-[0-9]*,*-linux-gnu-g++}";
/// The name of `host_compiler.sh` in a fetched GCC. nvcc knows a compiler by the end of its name.
const FETCHED_COMPILER: &str = "bin/nvcc-shim-g++";

pub fn trial_program() -> &'static str {
    "#include <cmath>\n__global__ void kernel(int *out) { *out = 1; }\nint main() { kernel<<<1, 1>>>(0); }\n"
}

/// Returns the C++ compilers on `PATH`. Within a family, the newest comes first.
pub fn host_compilers(environment: &Environment) -> Vec<PathBuf> {
    let directories = environment.get("PATH").into_iter().flat_map(split_paths);
    let mut compilers: Vec<_> = directories.flat_map(|directory| crate::os::list_directory(&directory)).collect();
    compilers
        .retain(|path| fast_glob::glob_match(HOST_COMPILERS, path.file_name().unwrap_or_default().as_encoded_bytes()));
    compilers.sort_by(|one, other| one.file_name().cmp(&other.file_name()));
    let mut seen = BTreeSet::new();
    compilers.retain(|path| path.canonicalize().is_ok_and(|real| seen.insert(real)));
    compilers.reverse();
    compilers
}

/// Finds a host compiler and headers with which `nvcc` builds a small program, and fetches a GCC if it refuses all that
/// are here. The answer is kept for later runs.
pub fn supplements(
    nvcc: &Nvcc,
    host_compiler: Option<&OsStr>,
    store: &Fetched,
    environment: &Environment,
) -> Result<Supplements, AutoError> {
    let named = host_compiler.or(environment.get("NVCC_CCBIN")).unwrap_or("g++".as_ref());
    let default = which::which_in(named, environment.get("PATH"), ".").unwrap_or_else(|_| named.into());
    let mut key = CacheKey::default();
    key.add_file("nvcc", &nvcc.path);
    key.add_file("host compiler", &default);
    key.add_file("C library", Path::new("/usr/include/features.h"));
    let cached = CacheEntry::new(store.0, key);
    if let Some(known) = cached.read::<Supplements>().filter(is_still_there) {
        return Ok(known);
    }

    let trial = Trial { nvcc, data: store.0, environment };
    let mut outcome = trial.with(&default)?;
    let refuses_default_compiler = matches!(outcome, TrialResult::Refused(_));
    let mut others = host_compilers(environment).into_iter().filter(|other| *other != default);
    while let (TrialResult::Refused(_), Some(other)) = (&outcome, others.next()) {
        // Another compiler may fail in its own way, which is no reason to stop looking.
        if let works @ TrialResult::Works(_) = trial.with(&other)? {
            outcome = works;
        }
    }
    if let TrialResult::Refused(_) = outcome {
        outcome = trial.with(&fetched_gcc(nvcc, store, environment)?)?;
    }
    match outcome {
        TrialResult::Works(supplements) => {
            let supplements = Supplements { refuses_default_compiler, ..supplements };
            cached.write(&supplements);
            Ok(supplements)
        }
        TrialResult::Refused(error) | TrialResult::Fails(error) => {
            Err(AutoError::Trial { nvcc: nvcc.path.clone(), error })
        }
    }
}

fn is_still_there(supplements: &Supplements) -> bool {
    supplements.host_compiler.iter().chain(&supplements.header_directory).all(|path| path.exists())
}

struct Trial<'a> {
    nvcc: &'a Nvcc,
    data: &'a DataDirectory,
    environment: &'a Environment,
}

enum TrialResult {
    Works(Supplements),
    /// nvcc does not take the host compiler.
    Refused(String),
    Fails(String),
}

impl Trial<'_> {
    /// Tries a host compiler. After an error that a supplement mends, such as a clash with the C library's headers, it
    /// tries again with that.
    fn with(&self, host_compiler: &Path) -> Result<TrialResult, AutoError> {
        let version = self.nvcc.version(self.environment)?;
        let mut supplements = Supplements { host_compiler: Some(host_compiler.into()), ..Supplements::default() };
        while let Some(error) = self.first_error(&supplements)? {
            match Cause::of(&error, version) {
                Some(Cause::CLibrary) if supplements.header_directory.is_none() => {
                    supplements.header_directory =
                        Some(self.data.keep_header("bits/mathcalls.h", include_bytes!("mathcalls.h"))?);
                }
                Some(Cause::HostCompiler) => return Ok(TrialResult::Refused(error)),
                Some(Cause::RuntimeLibraryNotFound) if supplements.library_roots.is_empty() => {
                    let Some(toolkit) = self.nvcc.path.ancestors().nth(2) else { return Ok(TrialResult::Fails(error)) };
                    supplements.library_roots.push(toolkit.into());
                }
                _ => return Ok(TrialResult::Fails(error)),
            }
        }
        Ok(TrialResult::Works(supplements))
    }

    /// Builds the small program with `supplements`. Returns nvcc's first error, or `None` if it builds.
    fn first_error(&self, supplements: &Supplements) -> Result<Option<String>, AutoError> {
        let directory = tempfile::tempdir().map_err(StoreError::cannot("write to", &std::env::temp_dir()))?;
        let source = directory.path().join("trial.cu");
        fs::write(&source, trial_program()).map_err(StoreError::cannot("write to", &source))?;
        let mut arguments: Vec<OsString> = vec![source.into(), "-o".into(), directory.path().join("trial").into()];
        for (option, value) in [("-ccbin", &supplements.host_compiler), ("-isystem", &supplements.header_directory)] {
            arguments.extend(value.iter().flat_map(|path| [option.into(), path.into()]));
        }
        for root in &supplements.library_roots {
            arguments.extend(["-L".into(), root.join("lib").into()]);
        }
        let answer = self.nvcc.ask(&arguments, self.environment)?;
        if answer.status.success() {
            return Ok(None);
        }
        Ok(Some(Messages::new(&answer.stderr).reason()))
    }
}

/// Returns the newest GCC that `nvcc` accepts, and fetches it if no earlier run has.
fn fetched_gcc(nvcc: &Nvcc, store: &Fetched, environment: &Environment) -> Result<PathBuf, AutoError> {
    let Some(major) = newest_gcc(nvcc, environment) else {
        return Err(AutoError::Trial {
            nvcc: nvcc.path.clone(),
            error: "it refuses every host compiler on PATH; name one that it takes with --host-compiler".into(),
        });
    };
    let name = format!("gcc-{major}");
    let lock = store.lock()?;
    if let Some(part) = store.part(&name) {
        return Ok(part.root.join(FETCHED_COMPILER));
    }
    let order = Order::HostCompiler(major);
    let clients = Client::that_can_fetch(&order, environment)?;
    os::say(format_args!("CUDA {} refuses every host compiler here. Fetching {order}.", nvcc.version(environment)?));
    let fetched = clients::fetch(&lock, &clients, &[order], environment)?;
    let script = fetched.root.join(FETCHED_COMPILER);
    fs::write(&script, include_str!("host_compiler.sh").replace("@ARCH@", ARCH))
        .and_then(|()| fs::set_permissions(&script, fs::Permissions::from_mode(0o755)))
        .map_err(StoreError::cannot("write to", &script))?;
    Ok(fetched.publish(&name)?.join(FETCHED_COMPILER))
}

/// Reads the 12 of `#if __GNUC__ > 12` from the toolkit's own check.
fn newest_gcc(nvcc: &Nvcc, environment: &Environment) -> Option<u32> {
    let header = toolkit::links_for_mirror(nvcc, environment).get(Path::new("include/crt"))?.join("host_config.h");
    let text = fs::read_to_string(header).ok()?;
    text.lines().find_map(|line| line.strip_prefix("#if __GNUC__ > ")?.trim().parse().ok())
}
