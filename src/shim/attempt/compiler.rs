//! Running nvcc for one plan.

use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::{NamedTempFile, TempPath};

use super::ending::{Ending, ending};
use super::outputs::{Outputs, SetAside};
use super::sccache::Detour;
use super::threads::{Share, append_flags};
use super::{ccache, redirect};
use crate::nvcc::dependency_file;
use crate::os::held::{Held, memory_file};
use crate::os::supervise::{Command, Exit, Streams, Supervisor};
use crate::os::{self, usage};
use crate::plan::{Plan, Step};
use crate::shim::request::{Call, ShimError};
use crate::shim::targets::Handling;

pub struct Attempt {
    pub step: Step,
    pub plan: Plan,
    pub exit: Exit,
    pub ending: Ending,
    /// What nvcc printed, if that was held back.
    pub messages: Held,
    pub files: SetAside,
    /// The source and every header, where the compiler listed them.
    pub files_read: Option<Vec<PathBuf>>,
    pub cpu_time: Duration,
}

pub struct Compiler<'a> {
    call: &'a Call<'a>,
    supervisor: &'a Supervisor,
    outputs: &'a Outputs,
    handling: Handling,
    cores: Share,
}

impl<'a> Compiler<'a> {
    pub fn new(
        call: &'a Call,
        supervisor: &'a Supervisor,
        outputs: &'a Outputs,
        handling: Handling,
        cores: Share,
    ) -> Self {
        Self { call, supervisor, outputs, handling, cores }
    }

    /// Runs nvcc once with `plan`. If the output may be discarded, it is moved to a hidden name. `number` counts the
    /// earlier attempts that have been kept.
    pub fn attempt(&self, step: Step, plan: Plan, number: usize) -> Result<Attempt, ShimError> {
        let cpu_time_before = usage::cpu_time();
        let own_list = self.own_dependency_file();
        let mut command = self.call.command(&plan)?;
        let for_pipe = self.keep_from_pipe(&mut command)?;
        let (exit, messages) = self.compile(command, &plan, own_list.as_ref())?;
        let mut files =
            if self.handling.may_discard_output() { self.outputs.set_aside(number)? } else { SetAside::default() };
        if let Some((pipe, hidden)) = for_pipe {
            files.add_for_pipe(pipe, hidden);
        }
        Ok(Attempt {
            ending: ending(exit, &messages.stderr),
            files_read: self.files_read(own_list.as_ref(), &files),
            cpu_time: usage::cpu_time() - cpu_time_before,
            step,
            plan,
            exit,
            messages,
            files,
        })
    }

    /// Removes what `--keep` has left of an attempt that is given up.
    pub fn remove_intermediates(&self, attempt: &Attempt) -> Result<(), ShimError> {
        if self.call.invocation.keeps_intermediates {
            let mut command = self.call.without_launcher(attempt.plan.arguments.clone());
            command.argv.insert(1, c"--clean-targets");
            let unheard = memory_file()?;
            self.supervisor.run(&command, Streams { stdout: Some(unheard.as_fd()), stderr: Some(unheard.as_fd()) })?;
        }
        Ok(())
    }

    /// What has gone into a pipe cannot be taken back, so an output that may be discarded goes to a file first. Returns
    /// the pipe and that file.
    fn keep_from_pipe(&self, command: &mut Command) -> Result<Option<(&'static Path, TempPath)>, ShimError> {
        let Some(pipe) = self.call.invocation.output.map(os::as_path) else { return Ok(None) };
        if !self.handling.may_discard_output() || !pipe.metadata().is_ok_and(|file| file.file_type().is_fifo()) {
            return Ok(None);
        }
        let hidden = NamedTempFile::with_suffix(pipe.file_name().unwrap_or_default())?.into_temp_path();
        redirect::write_to(&hidden, pipe, &self.call.invocation, command)
            .ok_or_else(|| ShimError::PipeInOptionsFile(pipe.into()))?;
        Ok(Some((pipe, hidden)))
    }

    /// Runs nvcc, and holds its messages back if the shim may need to read or discard them. With `own_list`, nvcc also
    /// lists the files that it reads there.
    fn compile(
        &self,
        mut command: Command,
        plan: &Plan,
        own_list: Option<&NamedTempFile>,
    ) -> Result<(Exit, Held), ShimError> {
        let _key = ccache::add_key(self.call, plan, self.supervisor, &mut command);
        self.cores.grant(&mut command);
        let mut detour = None;
        if self.handling.may_discard_output() {
            self.outputs.writers.include(&mut command.environment);
            detour = Detour::of(&self.call.invocation, &mut command);
        }
        if let Some(list) = own_list {
            ask_for_dependencies(&mut command, list);
        }
        // A journal gets the first error. The program of `-run` must have the streams to itself.
        let needs_messages = self.call.has_journal() || self.call.may_be_mended() || self.handling.may_discard_output();
        let (exit, messages) =
            if (needs_messages && self.call.invocation.is_repeatable()) || self.call.waits_for_memory() {
                Held::run(self.supervisor, &command)?
            } else {
                (self.supervisor.run(&command, Streams::default())?, Held::default())
            };
        if let Some(detour) = detour.filter(|_| exit.status.success()) {
            detour.end()?;
        }
        Ok((exit, messages))
    }

    /// Returns a file for the list of headers, if the check needs one and the build asks for none. A cache behind the
    /// shim would not write it on a hit.
    fn own_dependency_file(&self) -> Option<NamedTempFile> {
        let invocation = &self.call.invocation;
        let has_its_own = invocation.writes_dependencies || invocation.dependency_file.is_some();
        if !self.can_use_a_list() || has_its_own || !self.call.context.settings.launcher.is_empty() {
            return None;
        }
        let file = NamedTempFile::with_prefix("nvcc-shim-").ok()?;
        let is_safe_in_flags =
            os::path_bytes(file.path()).iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(byte));
        if is_safe_in_flags { Some(file) } else { None }
    }

    /// Returns true if the check can use a dependency file. With several inputs, nvcc writes only the last one's.
    fn can_use_a_list(&self) -> bool {
        let invocation = &self.call.invocation;
        let has_one_file = invocation.inputs().count() == 1 && !invocation.reads_stdin();
        self.handling.compares && self.call.has_lasting_output() && has_one_file
    }

    /// Returns the source and headers that the compile read, from the shim's own dependency file or else the build's.
    fn files_read(&self, own_list: Option<&NamedTempFile>, files: &SetAside) -> Option<Vec<PathBuf>> {
        let invocation = &self.call.invocation;
        if !self.can_use_a_list() || invocation.omits_system_dependencies {
            return None;
        }
        let path = match own_list {
            Some(list) => list.path().into(),
            None => files.place_of(invocation.dependency_files().first()?).to_owned(),
        };
        // Reading a pipe or a device could block.
        let rule = if path.is_file() { std::fs::read(&path).ok()? } else { return None };
        Some(dependency_file::prerequisites(&rule)).filter(|paths| !paths.is_empty())
    }
}

fn ask_for_dependencies(command: &mut Command, list: &NamedTempFile) {
    append_flags(command, "-MD -MF".as_ref());
    append_flags(command, list.path().as_os_str());
}
