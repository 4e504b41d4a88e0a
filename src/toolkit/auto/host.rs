//! Finding host compilers that a toolkit and PyTorch accept, and fetching a GCC if this machine has none.

use std::env::consts::ARCH;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::clients::{self, Client};
use super::error::AutoError;
use super::order::Order;
use super::trial::{Trial, Unfit};
use crate::os::{self, Environment, list_directory};
use crate::store::{CacheEntry, CacheKey, Fetched, StoreError};
use crate::toolkit::{self, HostCompiler, HostDefect, HostSetup, Nvcc, PyTorch};

/// The name of `host_compiler.sh` in a fetched GCC. nvcc knows a compiler by the end of its name.
const FETCHED_COMPILER: &str = "bin/nvcc-shim-g++";

/// The search for host compilers for one toolkit.
pub struct HostSearch<'a> {
    pub nvcc: &'a Nvcc,
    pub pytorch: Option<&'a PyTorch>,
    pub store: &'a Fetched<'a>,
    pub environment: &'a Environment,
}

impl HostSearch<'_> {
    /// Returns a host compiler and headers with which nvcc builds a small program. The answer is kept for later runs.
    pub fn setup(&self, setting: Option<&OsStr>) -> Result<HostSetup, AutoError> {
        let named = setting.or(self.environment.get("NVCC_CCBIN")).map(Path::new);
        let default = HostCompiler::program(named.unwrap_or("gcc".as_ref()), self.environment);
        let mut key = CacheKey::default();
        key.add_file("nvcc", &self.nvcc.path);
        key.add_each("named compiler", named);
        for compiler in default.iter().chain(&HostCompiler::program("g++".as_ref(), self.environment)) {
            key.add_file("compiler", compiler);
        }
        key.add_file("C library", Path::new("/usr/include/features.h"));
        let cached = CacheEntry::new(self.store.0, key);
        if let Some(known) = cached.read::<HostSetup>().filter(|known| self.still_holds(known, default.as_deref())) {
            return Ok(known);
        }

        let mut trial = Trial::new(self.nvcc, self.store.0, self.environment)?;
        let unfit = trial.with(named)?;
        let defect_of_default = unfit.as_ref().map(|unfit| unfit.defect);
        // To nvcc, the directory of gcc means the same as no `-ccbin`.
        let as_ccbin = default.map(|gcc| if named.is_some() { gcc } else { gcc.with_file_name("") });
        let compiler = match unfit {
            None => as_ccbin,
            Some(unfit) => Some(self.replacement(as_ccbin, unfit, &mut trial)?),
        };
        let setup = HostSetup { compiler, defect_of_default, header_directory: trial.header_directory };
        cached.write(&setup);
        Ok(setup)
    }

    /// A kept answer goes stale when its files go, or when a GCC that could not be fetched then may be now.
    fn still_holds(&self, known: &HostSetup, default: Option<&Path>) -> bool {
        let program = known.compiler.as_deref().and_then(|compiler| HostCompiler::program(compiler, self.environment));
        let is_makeshift = known.defect_of_default.is_some() && program.as_deref() == default;
        let may_do_better = is_makeshift && Client::conda(self.environment).is_some();
        program.is_some() && known.header_directory.iter().all(|directory| directory.exists()) && !may_do_better
    }

    /// Returns the best compiler to use in place of an unfit one: the newest here that is fit, or else a fetched one.
    /// If there is neither, one that fails only under C++11 will do.
    fn replacement(&self, default: Option<PathBuf>, unfit: Unfit, trial: &mut Trial) -> Result<PathBuf, AutoError> {
        let mut second_best = default.filter(|_| unfit.defect == HostDefect::FailsUnderCpp11);
        for other in HostCompiler::on_path(self.environment) {
            match trial.with(Some(&other.path))? {
                None => return Ok(other.path),
                Some(Unfit { defect: HostDefect::FailsUnderCpp11, .. }) => {
                    second_best = second_best.or(Some(other.path))
                }
                Some(_) => {}
            }
        }
        let why = match second_best {
            Some(_) => "nvcc fails with every compiler here under -std=c++11",
            None => "nvcc works with no host compiler here",
        };
        match (self.fetched_gcc(why), second_best) {
            (Ok(fetched), second_best) => match trial.with(Some(&fetched))? {
                Some(Unfit { defect: HostDefect::Fails, .. }) => {
                    second_best.ok_or(AutoError::Trial { nvcc: self.nvcc.path.clone(), error: unfit.error })
                }
                _ => Ok(fetched),
            },
            (Err(error), Some(second_best)) => {
                os::warn(format_args!("{why}, and {error}"));
                Ok(second_best)
            }
            (Err(error), None) => Err(AutoError::NoHostCompiler { error: unfit.error, cause: error.into() }),
        }
    }

    /// Returns a compiler for `CXX`, if PyTorch refuses the one that it would find.
    pub fn cxx_for_pytorch(&self) -> Result<Option<PathBuf>, AutoError> {
        let (Some(pytorch), version) = (self.pytorch, self.nvcc.version(self.environment)?) else { return Ok(None) };
        let Some(refused) = pytorch.refused_cxx(version, self.environment) else { return Ok(None) };
        let bound = pytorch.first_refused_gcc(version);
        let mut compilers = HostCompiler::on_path(self.environment).into_iter();
        match compilers.find(|compiler| !compiler.is_clang() && Some(compiler.version) < bound) {
            Some(compiler) => Ok(Some(compiler.path)),
            None => self.fetched_gcc(&format!("PyTorch refuses GCC {}", refused.version.0)).map(Some),
        }
    }

    /// Returns a GCC that nvcc and PyTorch accept, and fetches it if no earlier run has.
    fn fetched_gcc(&self, why: &str) -> Result<PathBuf, AutoError> {
        let newest = self.newest_gcc()?;
        let name = format!("gcc-{newest}");
        if let Some(part) = self.store.part(&name) {
            return Ok(part.root.join(FETCHED_COMPILER));
        }
        let orders = [Order::HostCompiler(newest)];
        let clients = Client::that_can_fetch(&orders[0], self.environment)?;
        let lock = self.store.lock()?;
        // Another run may have fetched it while this one waited for the lock.
        if let Some(part) = self.store.part(&name) {
            return Ok(part.root.join(FETCHED_COMPILER));
        }
        let fetched = clients::fetch(&lock, &clients, &orders, why, self.environment)?;
        let script = fetched.root.join(FETCHED_COMPILER);
        fs::write(&script, include_str!("host_compiler.sh").replace("@ARCH@", ARCH))
            .and_then(|()| fs::set_permissions(&script, fs::Permissions::from_mode(0o755)))
            .map_err(StoreError::cannot("write", &script))?;
        leave_out_own_rpath(&fetched.root)?;
        Ok(fetched.publish(&name)?.join(FETCHED_COMPILER))
    }

    /// Returns the major version of the newest GCC that is within every bound.
    fn newest_gcc(&self) -> Result<u16, AutoError> {
        let version = self.nvcc.version(self.environment)?;
        let links = toolkit::links_for_mirror(self.nvcc, self.environment);
        let header =
            toolkit::file_in_mirror(&links, "include/crt/host_config.h").and_then(|path| fs::read_to_string(path).ok());
        // The toolkit's own check is `#if __GNUC__ > 12`.
        let by_toolkit = header
            .and_then(|text| text.lines().find_map(|line| line.strip_prefix("#if __GNUC__ > ")?.trim().parse().ok()));
        let by_toolkit = by_toolkit.ok_or_else(|| AutoError::UnknownGccBound(self.nvcc.path.clone()))?;
        let by_pytorch =
            self.pytorch.and_then(|pytorch| pytorch.first_refused_gcc(version)).map(|refused| refused.0 - 1);
        Ok(version.newest_gcc_for_cpp11().into_iter().chain(by_pytorch).fold(by_toolkit, u16::min))
    }
}

/// conda's GCC writes its own directory into the RPATH of whatever it links.
fn leave_out_own_rpath(root: &Path) -> Result<(), StoreError> {
    for version in list_directory(&root.join(format!("lib/gcc/{ARCH}-conda-linux-gnu"))) {
        let specs = version.join("specs");
        let Ok(text) = fs::read(&specs) else { continue };
        if let Some(at) = memchr::memmem::find(&text, b":-rpath ") {
            let (before, after) = text.split_at(at + ":-rpath".len());
            fs::write(&specs, [before, b"-link", after].concat()).map_err(StoreError::cannot("write", &specs))?;
        }
    }
    Ok(())
}
