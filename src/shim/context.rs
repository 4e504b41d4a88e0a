//! What a shim knows before it looks at a call: its settings and its compiler.

use super::ShimError;
use super::in_force::{InForce, Sealed};
use crate::install;
use crate::nvcc::mentions_shim_option;
use crate::os::supervise::Command;
use crate::os::{Environment, Word, os_word};
use crate::policy::{self, Settings};
use crate::toolkit::Nvcc;

pub struct Context {
    pub settings: Settings,
    pub nvcc: Nvcc,
    pub environment: Environment,
    pub(super) sealed: Option<Sealed>,
    pub(super) warnings: Vec<String>,
}

impl Context {
    pub fn new(in_force: InForce, environment: Environment) -> Result<Self, ShimError> {
        let nvcc = in_force.compiler(&environment)?;
        let InForce { settings, sealed, mut warnings, .. } = in_force;
        // An install has checked this once and for all.
        if sealed.is_none() && (settings.cuda_version.is_some() || settings.min_driver.is_some()) {
            let misfits = policy::check_version(&settings, &nvcc.path, nvcc.version(&environment)?)?;
            warnings.extend(misfits.iter().map(ToString::to_string));
        }
        Ok(Self { settings, nvcc, environment, sealed, warnings })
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
        argv.insert(0, os_word(&self.nvcc.path));
        Command::new(argv, environment)
    }

    pub(super) fn policy_header_option(&self) -> Option<Word> {
        install::policy_header_option(&self.sealed.as_ref()?.directory()?)
    }
}
