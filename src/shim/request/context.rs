//! What a shim knows before it looks at a call: its settings and its compiler.

use std::path::{Path, PathBuf};

use super::ShimError;
use crate::activate;
use crate::nvcc::mentions_shim_option;
use crate::os::supervise::Command;
use crate::os::{Environment, Word, os_word, preload, processes, variables};
use crate::settings::{self, InForce, Sealed, Settings};
use crate::store::shim_directory::HEADER;
use crate::toolkit::{self, Nvcc};

pub struct Context {
    pub settings: Settings,
    pub nvcc: Nvcc,
    pub environment: Environment,
    pub sealed: Option<Sealed>,
    pub route: Route,
    pub warnings: Vec<String>,
}

/// How a call came to the shim.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Called,
    /// The build called the compiler that the shim was installed with.
    Intercepted,
    /// The build called another one, which may not have every target of the policy.
    InterceptedOther,
}

impl Context {
    /// Sets up a call that named the shim itself. It finds the real nvcc, and the journals of the run that the call
    /// belongs to.
    pub fn new(in_force: InForce, mut environment: Environment) -> Result<Self, ShimError> {
        let is_made_by_run = in_force.sealed.is_some() && in_force.settings.intercept.is_some();
        // A sub-build may keep nothing but PATH, and still belongs to its run.
        if is_made_by_run
            && !environment.has(variables::RUN_TARGETS)
            && let Some(journals) = processes::ancestors_variable(variables::RUN_JOURNALS)
        {
            environment.set(variables::RUN_JOURNALS, journals);
        }
        if let Some(other) = toolkit_put_in_front(&in_force, &environment) {
            return Self::with(in_force, Nvcc::new(other, false), Route::InterceptedOther, environment);
        }
        let nvcc = in_force.compiler(&environment)?;
        Self::with(in_force, nvcc, Route::Called, environment)
    }

    /// Like [`Self::new`], for a compiler that has been chosen already.
    pub fn with_compiler(in_force: InForce, nvcc: Nvcc, environment: Environment) -> Result<Self, ShimError> {
        Self::with(in_force, nvcc, Route::Called, environment)
    }

    /// Sets up a call of the real nvcc `caught`, which the preloaded library sent here.
    pub fn intercepted(in_force: InForce, caught: &Path, environment: Environment) -> Result<Self, ShimError> {
        if in_force.was_installed_with(caught)
            && let Ok(nvcc) = in_force.compiler(&environment)
        {
            return Self::with(in_force, nvcc, Route::Intercepted, environment);
        }
        Self::with(in_force, Nvcc::new(caught.into(), false), Route::InterceptedOther, environment)
    }

    /// Completes the context. It checks nvcc against `cuda-version` and `min-driver`, unless `install` has done so.
    fn with(in_force: InForce, nvcc: Nvcc, route: Route, environment: Environment) -> Result<Self, ShimError> {
        let is_checked = in_force.was_installed_with(&nvcc.path) && route != Route::InterceptedOther;
        let InForce { settings, sealed, mut warnings, .. } = in_force;
        if !is_checked && (settings.cuda_version.is_some() || settings.min_driver.is_some()) {
            let misfits = settings::check_version(&settings, &nvcc.path, nvcc.version(&environment)?)?;
            warnings.extend(misfits.iter().map(ToString::to_string));
        }
        Ok(Self { settings, nvcc, environment, sealed, route, warnings })
    }

    /// Returns true if nothing is set, so that the call need not even be read.
    pub fn passes_through(&self, arguments: &[Word]) -> bool {
        let is_unset = self.settings == Settings { nvcc: self.settings.nvcc.clone(), ..Settings::default() };
        is_unset && self.sealed.is_none() && !mentions_shim_option(arguments, &self.environment)
    }

    /// Takes a cache that stood in front of this call as the launcher, unless the settings name one.
    pub fn adopt_cache_in_front(&mut self) {
        let Some(cache) = self.environment.get(variables::CACHE_IN_FRONT) else { return };
        self.environment.unset(variables::CACHE_IN_FRONT);
        if self.settings.launcher.is_empty() {
            self.settings.launcher.push(cache.into());
        }
    }

    /// Returns the command that runs the real nvcc with these arguments.
    pub fn direct(&self, mut argv: Vec<Word>) -> Command {
        let mut environment = self.environment.clone();
        self.nvcc.mark_visited(&mut environment);
        preload::remove(&mut environment);
        argv.insert(0, os_word(&self.nvcc.path));
        Command::new(argv, environment)
    }

    /// Returns `None` for an intercepted call. Its build knows nothing of the shim, and must not come to depend on its files.
    pub fn policy_header_option(&self) -> Option<Word> {
        if self.route == Route::Called { self.include_option(HEADER) } else { None }
    }

    pub fn include_option(&self, header: &str) -> Option<Word> {
        activate::include_option(&self.sealed.as_ref()?.directory()?.join(header))
    }
}

/// Returns a toolkit that the build has put first on `PATH` since `run` began. Spack does that, but keeps the `CUDACXX` that
/// `run` has set.
fn toolkit_put_in_front(in_force: &InForce, environment: &Environment) -> Option<PathBuf> {
    if !environment.has(variables::FOLLOWS_PATH) {
        return None;
    }
    let first = which::which_in("nvcc", environment.get("PATH"), ".").ok()?.canonicalize().ok()?;
    if toolkit::is_real_nvcc(&first) && !in_force.was_installed_with(&first) { Some(first) } else { None }
}
