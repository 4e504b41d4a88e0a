//! Checks that a toolkit meets the settings.

use std::path::Path;

use super::Settings;
use crate::arch::{Driver, Release, Version};

/// A way in which a toolkit does not meet the settings.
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

/// Checks `cuda-version` and `min-driver`. If the toolkit can be used, it returns any warnings.
pub fn check_version(settings: &Settings, nvcc: &Path, version: Version) -> Result<Vec<Misfit>, Misfit> {
    if let Some(pin) = settings.cuda_version.filter(|pin| !pin.admits(version)) {
        return Err(misfit(
            nvcc,
            version,
            format!(
                "but cuda-version is {pin}; name a CUDA {pin} compiler with the nvcc setting, or change cuda-version"
            ),
        ));
    }
    let Some(driver) = settings.min_driver else { return Ok(Vec::new()) };
    let (for_sass, for_ptx) = (Driver::for_sass(version.0), Driver::for_ptx(version.ptx_isa()));
    if !driver.meets(for_sass) {
        let problem = format!(
            "whose SASS needs driver {for_sass} or later, but min-driver is {driver}; use an older toolkit, or raise min-driver"
        );
        return Err(misfit(nvcc, version, problem));
    }
    let has_ptx =
        settings.choices().any(|choice| choice.policy().is_none_or(|policy| !policy.ptx_targets().is_empty()));
    let mut warnings = Vec::new();
    if has_ptx && !driver.meets(for_ptx) {
        let problem = format!(
            "whose PTX needs driver {for_ptx} or later, but min-driver is {driver}. \
         Use an older toolkit if that driver must run more than the SASS."
        );
        warnings.push(misfit(nvcc, version, problem));
    }

    // A mixed cluster may keep an old driver on its old GPUs, so this is an error only if the driver knows none of them.
    let gpus = settings.general.policy().map(|policy| policy.images().sass_gpus()).unwrap_or_default();
    let unknown: Vec<_> = gpus.iter().filter_map(|&gpu| Some((gpu, driver.misses(Driver::for_gpu(gpu))?))).collect();
    if let Some((gpu, needed)) = unknown.first() {
        let problem = format!(
            "but min-driver {driver} does not know the GPU {}, which needs driver {needed} or later; raise min-driver",
            gpu.dotted()
        );
        if unknown.len() == gpus.len() {
            return Err(misfit(nvcc, version, problem));
        }
        warnings.push(misfit(nvcc, version, problem));
    }
    Ok(warnings)
}

/// Checks that the toolkit builds every target of the lists and the rules.
pub fn check_targets(settings: &Settings, nvcc: &Path, release: &Release) -> Result<(), Misfit> {
    match settings.targets().into_iter().find(|&target| !release.builds(target)) {
        Some(target) => Err(misfit(
            nvcc,
            release.version,
            format!(
                "which cannot build {}: {}. --nvcc=auto finds or fetches a toolkit that fits",
                target.dotted(),
                release.remedy_for(target)
            ),
        )),
        None => Ok(()),
    }
}
