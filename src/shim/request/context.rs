//! What a shim knows before it looks at a call: its settings and its compiler.

use std::path::Path;

use super::ShimError;
use crate::install::{self, InForce, Sealed};
use crate::nvcc::mentions_shim_option;
use crate::os::supervise::Command;
use crate::os::{Environment, Word, os_word};
use crate::policy::{self, Settings};
use crate::toolkit::directory::HEADER;
use crate::toolkit::{Nvcc, preload};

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
    pub fn new(in_force: InForce, environment: Environment) -> Result<Self, ShimError> {
        let nvcc = in_force.compiler(&environment)?;
        Self::with(in_force, nvcc, Route::Called, environment)
    }

    pub fn intercepted(in_force: InForce, caught: &Path, environment: Environment) -> Result<Self, ShimError> {
        match in_force.was_installed_with(caught).then(|| in_force.compiler(&environment)) {
            Some(Ok(nvcc)) => Self::with(in_force, nvcc, Route::Intercepted, environment),
            _ => Self::with(in_force, Nvcc::new(caught.into(), false), Route::InterceptedOther, environment),
        }
    }

    fn with(in_force: InForce, nvcc: Nvcc, route: Route, environment: Environment) -> Result<Self, ShimError> {
        let is_checked = in_force.was_installed_with(&nvcc.path) && route != Route::InterceptedOther;
        let InForce { settings, sealed, mut warnings, .. } = in_force;
        if !is_checked && (settings.cuda_version.is_some() || settings.min_driver.is_some()) {
            let misfits = policy::check_version(&settings, &nvcc.path, nvcc.version(&environment)?)?;
            warnings.extend(misfits.iter().map(ToString::to_string));
        }
        Ok(Self { settings, nvcc, environment, sealed, route, warnings })
    }

    /// With nothing to do, the call is not even read.
    pub fn passes_through(&self, arguments: &[Word]) -> bool {
        let is_unset = self.settings == Settings { nvcc: self.settings.nvcc.clone(), ..Settings::default() };
        is_unset && self.sealed.is_none() && !mentions_shim_option(arguments, &self.environment)
    }

    /// The real nvcc with these arguments.
    pub fn direct(&self, mut argv: Vec<Word>) -> Command {
        let mut environment = self.environment.clone();
        self.nvcc.mark_visited(&mut environment);
        preload::remove(&mut environment);
        argv.insert(0, os_word(&self.nvcc.path));
        Command::new(argv, environment)
    }

    /// None for an intercepted call: its build knows nothing of the shim, and must not come to depend on its files.
    pub fn policy_header_option(&self) -> Option<Word> {
        (self.route == Route::Called).then(|| self.include_option(HEADER))?
    }

    pub fn include_option(&self, header: &str) -> Option<Word> {
        install::include_option(&self.sealed.as_ref()?.directory()?.join(header))
    }
}
