//! The settings in force. The shim and every command ask here, so that they cannot disagree.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::{
    Choice, GivenSetting, Installed, Key, Layers, OpenError, Options, Seal, SealError, SealedCompiler, SettingError,
    SettingOrigin, Settings, ToolkitChanged,
};
use crate::os::{Environment, variables};
use crate::store::shim_directory;
use crate::text::shown_path;
use crate::toolkit::{self, FindError, NoGpu, Nvcc};

#[derive(Debug, thiserror::Error)]
pub enum InForceError {
    #[error("{}: {cause}", shim.display())]
    Seal { shim: PathBuf, cause: SealError },
    #[error("{}: {cause}", shim.display())]
    Changed { shim: PathBuf, cause: ToolkitChanged },
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    Find(#[from] FindError),
    #[error(transparent)]
    NoGpu(#[from] NoGpu),
}

/// What the settings are needed for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// This program, called as nvcc.
    Compile,
    /// A command such as `explain` or `verify`, which uses the settings of the active shim.
    Command,
    /// `run` and `install`. They make a new shim, for which the variables count just as the options do.
    Install,
}

#[derive(Default)]
pub struct InForce {
    /// `native` has been replaced by the visible GPUs.
    pub settings: Settings,
    /// The settings from the file, the variables and the options. They override the seal.
    pub layers: Layers,
    pub sealed: Option<Sealed>,
    pub warnings: Vec<String>,
}

/// The installed shim that the settings start from.
pub struct Sealed {
    compiler: Option<SealedCompiler>,
    /// `None` means the running program's directory, which is looked up only if it is needed.
    directory: Option<PathBuf>,
}

impl Sealed {
    pub fn directory(&self) -> Option<PathBuf> {
        self.directory.clone().or_else(|| shim_directory::of_shim(&this_program()))
    }

    pub fn shim(&self) -> PathBuf {
        self.directory.as_ref().map_or_else(this_program, |root| root.join(shim_directory::SHIM))
    }
}

fn this_program() -> PathBuf {
    std::env::current_exe().unwrap_or_else(|_| "nvcc".into())
}

impl Purpose {
    /// Returns the seal to start from, and its directory. A command that is given its own targets starts from no seal.
    fn seal(
        self,
        options: &Options,
        environment: &Environment,
    ) -> Result<Option<(Seal, Option<PathBuf>)>, InForceError> {
        let active = match self {
            Self::Compile => {
                let own = Seal::own().map_err(|cause| InForceError::Seal { shim: this_program(), cause })?;
                return Ok(own.map(|seal| (seal, None)));
            }
            Self::Command if Layers::gather(options, &Environment::default())?.names_targets() => None,
            Self::Command => Installed::active(environment)?,
            Self::Install if Layers::gather(options, environment)?.names_targets() => None,
            // Installing again is the remedy for a damaged shim, so one must not stand in the way.
            Self::Install => Installed::active(environment).ok().flatten(),
        };
        Ok(active.map(|installed| (installed.seal, Some(installed.directory))))
    }
}

impl InForce {
    /// Gathers the settings from all sources. Each one overrides those before it.
    pub fn of(purpose: Purpose, options: &Options, environment: &Environment) -> Result<Self, InForceError> {
        // 1. The installed shim.
        let mut in_force = match purpose.seal(options, environment)? {
            Some((seal, directory)) => Self::from_seal(seal, directory, environment),
            None => Self::default(),
        };
        // 2. The number of threads, which changes no output, and so belongs to the machine and not to the policy.
        if in_force.sealed.is_some()
            && let Some(value) = environment.get(variables::THREADS)
        {
            GivenSetting { key: Key::THREADS, value: value.into(), source: SettingOrigin::Variable }
                .apply(&mut in_force.settings)?;
        }
        // 3. The files, 4. the variables, and 5. the options. An installed shim holds all that was found or set for it.
        in_force.layers = match (&in_force.sealed, purpose) {
            (Some(_), Purpose::Install) | (None, Purpose::Compile) => Layers::gather(options, environment)?,
            (Some(_), _) => Layers::gather(options, &Environment::default())?,
            (None, _) => Layers::gather_and_find(options, environment)?,
        };
        in_force.settings = in_force.layers.over(in_force.settings)?;

        if in_force.sealed.is_none() {
            let named = in_force.settings.nvcc.clone();
            in_force.settings.resolve_native(|| {
                let nvcc = toolkit::find(named.as_deref(), String::new, environment).ok();
                toolkit::visible_gpus(nvcc.as_ref().map(|nvcc| nvcc.path.as_path()))
            })?;
        }
        if purpose != Purpose::Compile {
            in_force.warnings.extend(in_force.settings.doubtful_patterns());
        }
        Ok(in_force)
    }

    /// Takes the settings of an installed shim. If the environment asks for other targets, it adds a warning.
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

    /// Says where a setting came from.
    pub fn origin(&self, key: Key) -> String {
        match (self.layers.winner(key), &self.sealed) {
            (Some(given), _) => given.origin().to_string(),
            (None, Some(sealed)) => format!("installed in {}", shown_path(&sealed.shim())),
            (None, None) => "default".into(),
        }
    }

    /// Returns true if the shim was installed with this compiler, and its settings were checked against it then.
    pub fn was_installed_with(&self, nvcc: &Path) -> bool {
        self.sealed.as_ref().and_then(|sealed| sealed.compiler.as_ref()).is_some_and(|compiler| compiler.path == nvcc)
    }

    /// Returns true if the compiler is that of an installed shim, and nobody has named another.
    pub fn has_sealed_compiler(&self) -> bool {
        self.sealed.as_ref().is_some_and(|sealed| sealed.compiler.is_some()) && self.layers.winner(Key::NVCC).is_none()
    }

    /// Returns the real nvcc for these settings.
    pub fn compiler(&self, environment: &Environment) -> Result<Nvcc, InForceError> {
        let (Some(sealed @ Sealed { compiler: Some(compiler), .. }), None) =
            (&self.sealed, self.layers.winner(Key::NVCC))
        else {
            return Ok(toolkit::find(self.settings.nvcc.as_deref(), || self.origin(Key::NVCC), environment)?);
        };
        let nvcc = compiler.check(environment).map_err(|cause| InForceError::Changed { shim: sealed.shim(), cause })?;
        // If that is a wrapper which has called the shim in turn, it must get the next nvcc.
        if nvcc.was_visited(environment) { Ok(toolkit::find(None, String::new, environment)?) } else { Ok(nvcc) }
    }
}

/// Describes the targets that the environment asks for, if they differ from the sealed ones.
fn other_targets(sealed: &Choice, environment: &Environment) -> Option<String> {
    if let Some(asked) = environment.get(variables::RUN_TARGETS)
        && asked.to_str() != policy_text(sealed).as_deref()
    {
        return Some(format!("that this run asks for {}", asked.display()));
    }
    if !Layers::could_name_targets(environment) {
        return None;
    }
    let Ok(mut asked) = choice_of_variables(environment) else {
        return Some("the NVCC_SHIM_ variables, whose targets do not parse".into());
    };
    // The install has settled what `native` means.
    if sealed.capabilities.as_ref().is_some_and(|list| list.native) {
        asked.capabilities.take_if(|list| list.native);
    }
    let asked = policy_text(&asked.over(sealed))?;
    if Some(&asked) == policy_text(sealed).as_ref() {
        return None;
    }
    Some(format!("the NVCC_SHIM_ variables, which ask for {asked}"))
}

fn policy_text(choice: &Choice) -> Option<String> {
    choice.policy().map(|policy| policy.to_string())
}

/// Returns the targets that the environment asks for.
///
/// If the policy file cannot be read, this uses the two list variables alone. A relative path to the file stops working
/// when the build changes directory, and that is no conflict.
fn choice_of_variables(environment: &Environment) -> Result<Choice, SettingError> {
    if let Ok(settings) = Layers::gather(&Options::default(), environment).and_then(|layers| layers.settings()) {
        return Ok(settings.general);
    }
    let [capabilities, ptx] =
        [Key::CAPABILITIES, Key::PTX].map(|key| environment.get(&key.variable()).map(OsStr::as_encoded_bytes));
    Choice::from_options(capabilities, ptx)
}
