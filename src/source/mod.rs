//! How a source differs between two virtual architectures, read from the preprocessor's text. No I/O.
//!
//! [`no_guard_tells_apart`] proves cheaply that nothing differs. Where it cannot, the texts are compared: [`LostLines`]
//! finds the code that one architecture loses, and [`Comparison`] whatever else would change with a repair.
//! [`lockstep_code`] finds the one loss that no text shows.

mod directives;
mod hunks;
mod line_info;
mod line_markers;
mod lockstep;
mod lost_lines;
mod macro_values;
mod normal_form;
mod other_changes;
mod outline;
mod pasting;
mod preprocessed;
mod statements;
mod suspect;
mod target_macros;
#[cfg(test)]
mod tests;
mod tokens;
mod trap_causes;

pub use directives::{Owner, WrittenFile};
pub use line_info::UsedLines;
pub use lockstep::{LockstepCode, lockstep_code, may_be_written_for_lockstep, may_need_lockstep};
pub use lost_lines::LostLines;
pub use macro_values::MacroTexts;
pub use other_changes::Comparison;
pub use preprocessed::{Preprocessed, ProjectFile, SourceLine, TARGET_LIST_MARK};
pub use suspect::Suspect;
pub use target_macros::no_guard_tells_apart;
pub use tokens::{is_identifier, tokens};
pub use trap_causes::may_be_new_traps;
