//! Which shim a run gets, and which builds are sent to it.

use std::error::Error;

use crate::cli::settings::{NoCompiler, compiler_to_install};
use crate::install::{InForce, InstallError, Installed, Redirect, can_intercept, ensure_installed, leading_elsewhere};
use crate::os::{self, Environment};
use crate::policy::{Key, Settings, Switch};
use crate::text::shown_path;
use crate::toolchain::Build;
use crate::toolkit::{ANY, FindError};

/// Intercepts where that is possible, and relies on it alone where no one toolkit serves.
pub fn prepare(
    mut in_force: InForce,
    build: Build,
    environment: &Environment,
) -> Result<(Installed, Redirect), Box<dyn Error>> {
    settle_interception(&mut in_force.settings, environment);
    let settings = &in_force.settings;
    let for_any_nvcc = || {
        let settings = Settings { nvcc: Some(ANY.into()), ..settings.clone() };
        Ok((ensure_installed(&settings, None, environment)?, Redirect::SameToolkit))
    };
    let nvcc = match compiler_to_install(&in_force, build, environment) {
        Err(NoCompiler::Find(FindError::Nowhere)) if settings.intercepts() => None,
        found => found?,
    };
    let Some(nvcc) = nvcc else { return for_any_nvcc() };
    let is_chosen = in_force.layers.winner(Key::NVCC).is_some();
    let other = leading_elsewhere(&nvcc.path, environment).filter(|_| !is_chosen);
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
        // The build may well use the other toolkit.
        Err(InstallError::Misfit(_)) if redirect == Redirect::SameToolkit && other.is_some() => for_any_nvcc(),
        installed => Ok((installed?, redirect)),
    }
}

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
