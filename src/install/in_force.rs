//! The settings in force. The shim and every command ask here, so that they cannot disagree.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::{Compiler, InstallError, Installed, Seal, SealError, ToolkitChanged};
use crate::os::{Environment, variables};
use crate::policy::{Choice, Given, Key, Layers, Options, SettingError, Settings, Source};
use crate::text::shown_path;
use crate::toolkit::{self, FindError, NoGpu, Nvcc, directory};

#[derive(Debug, thiserror::Error)]
pub enum InForceError {
    #[error("{}: {cause}", shim.display())]
    Seal { shim: PathBuf, cause: SealError },
    #[error("{}: {cause}", shim.display())]
    Changed { shim: PathBuf, cause: ToolkitChanged },
    #[error(transparent)]
    Install(#[from] InstallError),
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    Find(#[from] FindError),
    #[error(transparent)]
    NoGpu(#[from] NoGpu),
}

/// Who wants to know.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    /// This program, called as nvcc.
    Shim,
    /// A command that tells or judges what nvcc gets here.
    Command,
    /// `run` and `install`. They make a new shim, to which the variables speak as the options do.
    NewShim,
}

#[derive(Default)]
pub struct InForce {
    /// With the visible GPUs in the place of `native`.
    pub settings: Settings,
    /// What was said on top of the seal, or without one.
    pub layers: Layers,
    pub sealed: Option<Sealed>,
    pub warnings: Vec<String>,
}

/// The installed shim that the settings start from.
pub struct Sealed {
    compiler: Option<Compiler>,
    /// None for the running program, whose path is worth finding only when it is needed.
    directory: Option<PathBuf>,
}

impl Sealed {
    pub fn directory(&self) -> Option<PathBuf> {
        self.directory.clone().or_else(|| directory::of_shim(&this_program()))
    }

    pub fn shim(&self) -> PathBuf {
        self.directory.as_ref().map_or_else(this_program, |root| root.join(directory::SHIM))
    }
}

fn this_program() -> PathBuf {
    std::env::current_exe().unwrap_or_else(|_| "nvcc".into())
}

impl Asker {
    /// The seal to start from, and its directory. Targets of a command's own describe another policy, so none counts.
    fn seal(
        self,
        options: &Options,
        environment: &Environment,
    ) -> Result<Option<(Seal, Option<PathBuf>)>, InForceError> {
        let names_targets = |variables| Layers::gather(options, variables).map(|layers| layers.names_targets());
        let no_variables = Environment::default();
        let active = match self {
            Self::Shim => {
                let own = Seal::own().map_err(|cause| InForceError::Seal { shim: this_program(), cause })?;
                return Ok(own.map(|seal| (seal, None)));
            }
            Self::Command if !names_targets(&no_variables)? => Installed::active(environment)?,
            // Installing again is the remedy for a damaged shim, so one must not stand in the way.
            Self::NewShim if !names_targets(environment)? => Installed::active(environment).ok().flatten(),
            Self::Command | Self::NewShim => None,
        };
        Ok(active.map(|installed| (installed.seal, Some(installed.directory))))
    }
}

impl InForce {
    /// Walks the layers once, the weakest first.
    pub fn of(asker: Asker, options: &Options, environment: &Environment) -> Result<Self, InForceError> {
        // 1. The installed shim.
        let mut in_force = match asker.seal(options, environment)? {
            Some((seal, directory)) => Self::from_seal(seal, directory, environment),
            None => Self::default(),
        };
        // 2. The number of threads, which changes no output, and so belongs to the machine and not to the policy.
        if let Some(value) = environment.get(variables::THREADS).filter(|_| in_force.sealed.is_some()) {
            Given { key: Key::THREADS, value: value.into(), source: Source::Variable }.apply(&mut in_force.settings)?;
        }
        // 3. The file, 4. the variables, which an installed shim ignores, and 5. the options.
        let variables_count = in_force.sealed.is_none() || asker == Asker::NewShim;
        let no_variables = Environment::default();
        in_force.layers = Layers::gather(options, if variables_count { environment } else { &no_variables })?;
        in_force.settings = in_force.layers.over(in_force.settings)?;

        if in_force.sealed.is_none() {
            let named = in_force.settings.nvcc.clone();
            in_force.settings.resolve_native(|| {
                let nvcc = toolkit::find(named.as_deref(), String::new, environment).ok();
                toolkit::visible_gpus(nvcc.as_ref().map(|nvcc| nvcc.path.as_path()))
            })?;
        }
        if asker != Asker::Shim {
            in_force.warnings.extend(in_force.settings.doubtful_patterns());
        }
        Ok(in_force)
    }

    fn from_seal(Seal { mut settings, compiler }: Seal, directory: Option<PathBuf>, environment: &Environment) -> Self {
        settings.nvcc = compiler.as_ref().map(|compiler| compiler.path.clone().into()).or(settings.nvcc);
        let sealed = Sealed { compiler, directory };
        let warning = other_targets(&settings.general, environment).map(|asked| {
            format!(
                "{} was installed for {} and ignores {asked}. Configure the build afresh under the new policy, or reinstall.",
                shown_path(&sealed.shim()),
                settings.general
            )
        });
        Self { settings, layers: Layers::default(), sealed: Some(sealed), warnings: Vec::from_iter(warning) }
    }

    /// Who said so, for a setting that is set.
    pub fn origin(&self, key: Key) -> String {
        match (self.layers.winner(key), &self.sealed) {
            (Some(given), _) => given.origin().to_string(),
            (None, Some(sealed)) => format!("installed in {}", shown_path(&sealed.shim())),
            (None, None) => "default".into(),
        }
    }

    /// Whether the install checked the settings against this very compiler.
    pub fn was_installed_with(&self, nvcc: &Path) -> bool {
        self.sealed.as_ref().and_then(|sealed| sealed.compiler.as_ref()).is_some_and(|compiler| compiler.path == nvcc)
    }

    /// Returns true if the compiler is that of an installed shim, and nobody has named another.
    pub fn has_sealed_compiler(&self) -> bool {
        self.sealed.as_ref().is_some_and(|sealed| sealed.compiler.is_some()) && self.layers.winner(Key::NVCC).is_none()
    }

    /// The real nvcc behind these settings.
    pub fn compiler(&self, environment: &Environment) -> Result<Nvcc, InForceError> {
        let sealed = self.sealed.as_ref().filter(|_| self.layers.winner(Key::NVCC).is_none());
        let Some((sealed, compiler)) = sealed.and_then(|sealed| Some((sealed, sealed.compiler.as_ref()?))) else {
            return Ok(toolkit::find(self.settings.nvcc.as_deref(), || self.origin(Key::NVCC), environment)?);
        };
        let nvcc = compiler.check(environment).map_err(|cause| InForceError::Changed { shim: sealed.shim(), cause })?;
        // A wrapper that has had its turn wants the next nvcc.
        if nvcc.was_visited(environment) { Ok(toolkit::find(None, String::new, environment)?) } else { Ok(nvcc) }
    }
}

/// What the environment asks for, where that is not what was sealed.
fn other_targets(sealed: &Choice, environment: &Environment) -> Option<String> {
    let own = || sealed.policy().map(|policy| policy.to_string());
    if let Some(asked) = environment.get(variables::RUN_TARGETS).filter(|asked| asked.to_str() != own().as_deref()) {
        return Some(format!("that this run asks for {}", asked.display()));
    }
    if !Layers::could_name_targets(environment) {
        return None;
    }
    // A policy file named by a relative path is out of reach once the build changes directory, which is no conflict.
    let variable = |key: Key| environment.get(&key.variable()).map(OsStr::as_encoded_bytes);
    let layered = Layers::gather(&Options::default(), environment).and_then(|layers| layers.settings());
    let Ok(mut asked) = layered
        .map(|settings| settings.general)
        .or_else(|_| Choice::from_options(variable(Key::CAPABILITIES), variable(Key::PTX)))
    else {
        return Some("the NVCC_SHIM_ variables, whose targets do not parse".into());
    };
    // `native` was settled at install.
    asked.capabilities.take_if(|list| list.native && sealed.capabilities.as_ref().is_some_and(|sealed| sealed.native));
    let asked = asked.over(sealed).policy()?.to_string();
    (Some(&asked) != own().as_ref()).then(|| format!("the NVCC_SHIM_ variables, which ask for {asked}"))
}
