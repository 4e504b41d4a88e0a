//! Tracing, started only when it is asked for.

use tracing::level_filters::LevelFilter;

use super::variables::LOG;
use super::{Environment, warn};
use crate::text::shown;

/// Starts tracing if `NVCC_SHIM_LOG` is set. A bad level is only a warning, because logging must never fail a compile.
pub fn start(environment: &Environment) {
    let Some(value) = environment.get(LOG) else { return };
    let Ok(level) = value.to_string_lossy().trim().parse::<LevelFilter>() else {
        let value = shown(value.as_encoded_bytes());
        return warn(format_args!("{LOG}: '{value}' is not a level, so nothing is logged. Write debug, or off."));
    };
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_writer(std::io::stderr)
        .without_time()
        .log_internal_errors(false)
        .init();
}
