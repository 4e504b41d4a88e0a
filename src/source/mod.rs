//! How a source differs between two virtual architectures, read from the preprocessor's text. No I/O.
//!
//! [`no_guard_tells_apart`] proves cheaply that nothing differs. Where it cannot, the texts are compared: [`LostLines`] finds
//! the code that one architecture loses, and [`shared_value`] what a header defines differently.

mod directives;
mod functions;
mod hunks;
mod line_info;
mod line_markers;
mod lost_lines;
mod normal_form;
mod pasting;
mod preprocessed;
mod shared_values;
mod statements;
mod target_macros;
#[cfg(test)]
mod tests;
mod tokens;
mod trap_causes;

pub use directives::{Owner, WrittenFile};
pub use line_info::UsedLines;
pub use lost_lines::{LostLines, Suspect};
pub use preprocessed::{Preprocessed, ProjectFile, SourceLine, TARGET_LIST_MARK};
pub use shared_values::shared_value;
pub use target_macros::no_guard_tells_apart;
pub use tokens::{is_identifier, tokens};
pub use trap_causes::may_be_new_traps;
