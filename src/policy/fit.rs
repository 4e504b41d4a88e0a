//! Whether a toolkit can serve the settings.

use std::path::Path;

use super::Settings;
use crate::arch::{Driver, Release, Version};

#[derive(Debug, thiserror::Error)]
#[error("{nvcc} is CUDA {version}, {problem}")]
pub struct Misfit {
    nvcc: String,
    version: Version,
    problem: String,
}

fn misfit(nvcc: &Path, version: Version, problem: String) -> Misfit {
    Misfit { nvcc: nvcc.display().to_string(), version, problem }
}

/// Checks `cuda-version` and `min-driver`. What comes back is a warning.
pub fn check_version(settings: &Settings, nvcc: &Path, version: Version) -> Result<Option<Misfit>, Misfit> {
    if let Some(pin) = settings.cuda_version.filter(|pin| !pin.admits(version)) {
        return Err(misfit(
            nvcc,
            version,
            format!(
                "but cuda-version is {pin}; name a CUDA {pin} compiler with the nvcc setting, or change cuda-version"
            ),
        ));
    }
    let Some(driver) = settings.min_driver else { return Ok(None) };
    let (for_sass, for_ptx) = (Driver::for_sass(version.0), Driver::for_ptx(version.ptx_isa()));
    if !driver.meets(for_sass) {
        let problem = format!(
            "whose SASS needs driver {for_sass} or later, but min-driver is {driver}; use an older toolkit, or raise min-driver"
        );
        return Err(misfit(nvcc, version, problem));
    }
    let has_ptx =
        settings.choices().any(|choice| choice.policy().is_none_or(|policy| !policy.ptx_targets().is_empty()));
    let problem =
        format!("whose PTX needs driver {for_ptx} or later, but min-driver is {driver}; there, only the SASS will run");
    Ok((has_ptx && !driver.meets(for_ptx)).then(|| misfit(nvcc, version, problem)))
}

/// Checks that the toolkit builds every target of the lists and the rules.
pub fn check_targets(settings: &Settings, nvcc: &Path, release: &Release) -> Result<(), Misfit> {
    let mut targets = settings
        .choices()
        .filter_map(|choice| choice.policy())
        .flat_map(|policy| policy.images().to_vec())
        .map(|image| image.target);
    match targets.find(|&target| !release.builds(target)) {
        Some(target) => Err(misfit(
            nvcc,
            release.version,
            format!("which cannot build {}: {}", target.dotted(), release.way_out(target)),
        )),
        None => Ok(()),
    }
}
