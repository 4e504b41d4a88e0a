//! Which shim a run gets, and which builds are sent to it.

use std::error::Error;

use crate::activate::{InstallError, Redirect, can_intercept, ensure_installed};
use crate::cli::settings::{NoCompiler, compiler_to_install};
use crate::os::{self, Environment};
use crate::settings::{InForce, Installed, Key, Settings, Switch};
use crate::text::shown_path;
use crate::toolkit::{ANY, FindError, PythonPath, leading_elsewhere};

/// Returns the shim for a run, and which builds are to be sent to it. If no one toolkit serves every build, the shim
/// relies on interception alone.
pub fn prepare(
    mut in_force: InForce,
    python: &PythonPath,
    environment: &Environment,
) -> Result<(Installed, Redirect), Box<dyn Error>> {
    settle_interception(&mut in_force.settings, environment);
    let settings = &in_force.settings;
    let nvcc = match compiler_to_install(&in_force, python, environment) {
        Err(NoCompiler::Find(FindError::Nowhere)) if settings.intercepts() => None,
        found => found?,
    };
    let Some(nvcc) = nvcc else { return for_any_nvcc(settings, environment) };
    let is_chosen = in_force.layers.winner(Key::NVCC).is_some();
    let other = if is_chosen { None } else { leading_elsewhere(&nvcc.path, environment) };
    let redirect = match &other {
        Some((name, other)) if !settings.intercepts() => {
            os::warn(format_args!(
                "every build gets {}, though {name} leads to {}. Choose one with --nvcc, or set --intercept=on.",
                shown_path(&nvcc.path),
                shown_path(other)
            ));
            Redirect::Every
        }
        _ if is_chosen => Redirect::Every,
        _ => Redirect::SameToolkit,
    };
    match ensure_installed(settings, Some(&nvcc), environment) {
        // This toolkit does not fit, but the build may well use the other one.
        Err(InstallError::Misfit(_)) if redirect == Redirect::SameToolkit && other.is_some() => {
            for_any_nvcc(settings, environment)
        }
        installed => Ok((installed?, redirect)),
    }
}

/// Installs a shim directory that is tied to no toolkit, and serves whichever nvcc the build calls.
fn for_any_nvcc(settings: &Settings, environment: &Environment) -> Result<(Installed, Redirect), Box<dyn Error>> {
    let settings = Settings { nvcc: Some(ANY.into()), ..settings.clone() };
    Ok((ensure_installed(&settings, None, environment)?, Redirect::SameToolkit))
}

/// Turns interception on, unless the user has turned it off or it cannot work here.
fn settle_interception(settings: &mut Settings, environment: &Environment) {
    if *settings.intercept.get_or_insert(Switch::On) == Switch::On
        && let Err(cause) = can_intercept(environment)
    {
        os::warn(format_args!(
            "an nvcc that is called by its own path will not get the policy: {cause}. Set XDG_DATA_HOME, or --intercept=off."
        ));
        settings.intercept = Some(Switch::Off);
        settings.nvcc.take_if(|name| name == ANY);
    }
}
