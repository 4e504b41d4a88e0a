//! What a shim knows before it looks at a call: its settings and its compiler.

use std::ffi::OsStr;
use std::path::PathBuf;

use super::ShimError;
use crate::install::{self, Installed, Seal};
use crate::nvcc::mentions_shim_option;
use crate::os::{Environment, Word};
use crate::policy::{self, Choice, Key, Layers, RUN_TARGETS_VARIABLE, Settings};
use crate::toolkit::{self, FindError, Nvcc};

pub struct Context {
    pub settings: Settings,
    pub nvcc: Nvcc,
    pub environment: Environment,
    /// The installed shim's directory is found only when a call needs its header.
    pub(super) home: Home,
    pub(super) warnings: Vec<String>,
}

pub(super) enum Home {
    Bare,
    ThisProgram,
    At(PathBuf),
}

impl Context {
    pub(super) fn of_this_program(environment: Environment) -> Result<Self, ShimError> {
        let this_program = || std::env::current_exe().unwrap_or_else(|_| "nvcc".into());
        match Seal::own().map_err(|cause| ShimError::Seal { shim: this_program(), cause })? {
            Some(seal) => Self::sealed(seal, Home::ThisProgram, this_program, environment),
            None => Self::bare(&Layers::gather(Vec::new(), None, &environment)?, environment),
        }
    }

    pub fn of_installed(installed: Installed, environment: Environment) -> Result<Self, ShimError> {
        let shim = installed.shim();
        Self::sealed(installed.seal, Home::At(installed.directory), || shim.clone(), environment)
    }

    pub fn bare(layers: &Layers, environment: Environment) -> Result<Self, ShimError> {
        let mut settings = layers.settings()?;
        let nvcc = find_nvcc(layers, &settings, &environment)?;
        settings.resolve_native(|| toolkit::visible_gpus(Some(&nvcc.path)))?;
        let mut warnings = Vec::new();
        if settings.cuda_version.is_some() || settings.min_driver.is_some() {
            warnings.extend(
                policy::check_version(&settings, &nvcc.path, nvcc.version(&environment)?)?
                    .map(|misfit| misfit.to_string()),
            );
        }
        Ok(Self { settings, nvcc, environment, home: Home::Bare, warnings })
    }

    fn sealed(seal: Seal, home: Home, shim: impl Fn() -> PathBuf, environment: Environment) -> Result<Self, ShimError> {
        let mut nvcc = seal.compiler().map_err(|cause| ShimError::Seal { shim: shim(), cause })?;
        if nvcc.was_visited(&environment) {
            nvcc = toolkit::find(None, String::new, &environment)?;
        }
        let stale = other_targets(&seal.settings, &environment).map(|asked| {
            let sealed = &seal.settings.general;
            format!("{} is sealed with {sealed} and ignores {asked}; configure the build afresh under the new policy, or reinstall", shim().display())
        });
        Ok(Self { settings: seal.settings, nvcc, environment, home, warnings: stale.into_iter().collect() })
    }

    /// With nothing to do, the call is not even read.
    pub fn passes_through(&self, arguments: &[Word]) -> bool {
        let is_unset = matches!(self.home, Home::Bare)
            && self.settings == Settings { nvcc: self.settings.nvcc.clone(), ..Settings::default() };
        is_unset && !mentions_shim_option(arguments, &self.environment)
    }

    pub(super) fn policy_header_option(&self) -> Option<Word> {
        match &self.home {
            Home::Bare => None,
            Home::ThisProgram => install::policy_header_option(std::env::current_exe().ok()?.ancestors().nth(2)?),
            Home::At(directory) => install::policy_header_option(&directory.canonicalize().ok()?),
        }
    }
}

pub fn find_nvcc(layers: &Layers, settings: &Settings, environment: &Environment) -> Result<Nvcc, FindError> {
    let origin = || layers.winner(Key::Nvcc).map(|given| given.origin().to_string()).unwrap_or_default();
    toolkit::find(settings.nvcc.as_deref(), origin, environment)
}

/// The installed shim that `nvcc` means here, if it means one.
pub fn active_shim() -> Option<Installed> {
    Installed::open(which::which("nvcc").ok()?.canonicalize().ok()?.ancestors().nth(2)?).ok()
}

/// What the environment asks for, where that is not what was sealed.
fn other_targets(sealed: &Settings, environment: &Environment) -> Option<String> {
    let own = || sealed.general.policy().map(|policy| policy.to_string());
    if let Some(asked) = environment.get(RUN_TARGETS_VARIABLE).filter(|asked| asked.to_str() != own().as_deref()) {
        return Some(format!("that this run asks for {}", asked.display()));
    }
    if !Layers::could_name_targets(environment) {
        return None;
    }
    // A policy file named by a relative path is out of reach once the build changes directory, which is no conflict.
    let variable = |key: Key| environment.get(&key.variable()).map(OsStr::as_encoded_bytes);
    let layered = Layers::gather(Vec::new(), None, environment).and_then(|layers| layers.settings());
    let Ok(mut asked) = layered
        .map(|settings| settings.general)
        .or_else(|_| Choice::from_options(variable(Key::Capabilities), variable(Key::Ptx)))
    else {
        return Some("the NVCC_SHIM_ variables, whose targets do not parse".into());
    };
    // `native` was settled at install.
    asked
        .capabilities
        .take_if(|list| list.native && sealed.general.capabilities.as_ref().is_some_and(|sealed| sealed.native));
    let asked = asked.over(&sealed.general).policy()?.to_string();
    (Some(&asked) != own().as_ref()).then(|| format!("the NVCC_SHIM_ variables, which ask for {asked}"))
}
