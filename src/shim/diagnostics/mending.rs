//! Telling the user and the journals which remedies a call was given.

use std::path::PathBuf;

use super::record::append_to;
use crate::journal::{IfMissing, Line, Mended, Notice, Record};
use crate::mend::Mending;
use crate::os;
use crate::text::{joined, shown_path};

/// How the last try ended.
#[derive(Clone, Copy)]
pub enum MendResult {
    Compiled,
    Failed,
}

pub fn tell_mending(
    mending: &Mending,
    files: Vec<PathBuf>,
    result: MendResult,
    journals: impl IntoIterator<Item = (PathBuf, IfMissing)>,
) {
    let remedies = mending.names();
    if remedies.is_empty() {
        return;
    }
    let names = joined(files.iter().map(|file| shown_path(file.file_name().unwrap_or_default().as_ref())), " ");
    let list = joined(&remedies, ", ");
    match result {
        MendResult::Failed => os::say(format_args!(
            "the errors above remain although {names} was tried again with the remedies for: {list}"
        )),
        MendResult::Compiled => {
            os::warn(format_args!("{names} failed as it is, and was mended with the remedies for: {list}"));
            let mended = Mended {
                file: joined(files.iter().map(|file| Record::text_of(file)), " "),
                remedies: remedies.into_iter().map(Into::into).collect(),
                cpu_milliseconds: mending.cpu_time.as_millis() as u64,
            };
            append_to(journals, &Line::Notice(Notice::Mended(mended)));
        }
    }
}
