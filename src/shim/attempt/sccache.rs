//! sccache compiles in its server, which the shim can neither watch nor stop.

use std::io;
use std::path::PathBuf;

use tempfile::TempPath;

use super::redirect::write_to;
use crate::nvcc::{Invocation, Phase};
use crate::os::supervise::Command;
use crate::os::{as_path, processes};
use crate::shim::request::Call;

/// Returns true if sccache is asking for nvcc's steps, in order to run them itself.
pub fn will_replay(call: &Call) -> bool {
    call.invocation.is_dry_run && processes::parents_program().is_some_and(|parent| parent.ends_with("sccache"))
}

/// Another name for the object, while sccache makes it. The server finishes a compile even after the shim is killed, and
/// make must not find that unchecked object.
pub(super) struct Detour {
    temporary: TempPath,
    output: PathBuf,
}

impl Detour {
    /// Changes the output of `command`, if that has sccache compile one file. The dependency file stays as it was.
    pub fn of(call: &Invocation, command: &mut Command) -> Option<Self> {
        let is_sccache = as_path(command.program.to_bytes()).ends_with("sccache");
        let [output] = call.outputs().try_into().ok().filter(|_| is_sccache && call.phase == Phase::Compile)?;
        let mut name = std::ffi::OsString::from(format!(".{}.nvcc-shim.", std::process::id()));
        name.push(output.file_name()?);
        let temporary = output.with_file_name(name);
        write_to(&temporary, &output, call, command)?;
        Some(Self { temporary: TempPath::try_from_path(temporary).ok()?, output })
    }

    /// Gives the object the name that the build asked for.
    pub fn end(self) -> io::Result<()> {
        Ok(self.temporary.persist(self.output)?)
    }
}
