//! Tracing, started only when it is asked for.

use tracing::level_filters::LevelFilter;

use super::Environment;

pub const VARIABLE: &str = "NVCC_SHIM_LOG";

#[derive(Debug, thiserror::Error)]
#[error("{VARIABLE}: '{0}' is not a level; write off, error, warn, info, debug or trace")]
pub struct BadLevel(String);

pub fn start(environment: &Environment) -> Result<(), BadLevel> {
    let Some(value) = environment.get(VARIABLE) else { return Ok(()) };
    let value = value.to_string_lossy();
    let level: LevelFilter = value.trim().parse().map_err(|_| BadLevel(value.into()))?;
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_writer(std::io::stderr)
        .without_time()
        .log_internal_errors(false)
        .init();
    Ok(())
}
