//! Why a compile or a link failed, and what mends that. No I/O.

mod diagnosis;
mod messages;
mod remedies;
mod table;

pub use diagnosis::Situation;
pub use messages::{Messages, gist, is_missing_file, is_ptxas_error_on_any_target, is_undefined_reference, origin_of};
pub use remedies::{Change, Circumstances, CompatFile, REMEDIES, Remedy};
pub use table::Cause;
