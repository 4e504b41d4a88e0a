//! Asking nvcc what a source would be for another target, with no other effect.

use std::cell::OnceCell;
use std::io;
use std::os::fd::AsFd;

use crate::arch::{Image, Target};
use crate::causes::Messages;
use crate::os::held::{contents, memory_file};
use crate::os::supervise::{Exit, Streams, Supervisor};
use crate::os::{Bytes, Word, os_word, word};
use crate::shim::attempt::{Ending, ending};
use crate::shim::request::Call;
use crate::source::TARGET_LIST_MARK;

/// A question was killed, or the machine failed it. The call then fails too, as its check is incomplete.
pub struct MachineFailure {
    /// `None` if nvcc could not be started.
    pub exit: Option<Exit>,
    pub messages: Vec<u8>,
}

pub struct Queries<'a> {
    call: &'a Call<'a>,
    supervisor: &'a Supervisor,
    machine_failure: OnceCell<MachineFailure>,
}

/// Whether the preprocessor's text has the `#define` lines. They make it up to a third slower.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Defines {
    LeftOut,
    Kept,
}

struct Answer {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    /// The first error.
    error: Option<String>,
}

/// The text of an error after trouble. Nobody sees it, as the call fails with the trouble's own messages.
const GIVEN_UP: &str = "the check was cut short";

impl<'a> Queries<'a> {
    pub fn new(call: &'a Call, supervisor: &'a Supervisor) -> Self {
        Self { call, supervisor, machine_failure: OnceCell::new() }
    }

    pub fn machine_failure(&self) -> Option<&MachineFailure> {
        self.machine_failure.get()
    }

    pub fn into_machine_failure(self) -> Option<MachineFailure> {
        self.machine_failure.into_inner()
    }

    /// Returns the preprocessor's text. An `#error` does not cut that short, and is no error here.
    pub fn text(&self, source: Bytes, target: Target, defines: Defines) -> Result<Vec<u8>, String> {
        let marked_list = word(format!("-Xcompiler=-U__CUDA_ARCH_LIST__,-D__CUDA_ARCH_LIST__={TARGET_LIST_MARK}"));
        let mut options = vec![c"-E", marked_list];
        if defines == Defines::Kept {
            options.push(c"-Xcompiler=-dD");
        }
        let answer = self.ask(source, Image::ptx(target), &options)?;
        let is_cut_short = answer.stdout.is_empty() || Messages::new(&answer.stderr).show_fatal_error();
        match answer.error {
            Some(error) if is_cut_short => Err(error),
            _ => Ok(answer.stdout),
        }
    }

    pub fn ptx(&self, source: Bytes, target: Target) -> Result<Vec<u8>, String> {
        self.compile(source, Image::ptx(target), &[c"-ptx"])
    }

    pub fn ptx_with_line_info(&self, source: Bytes, target: Target) -> Result<Vec<u8>, String> {
        self.compile(source, Image::ptx(target), &[c"-ptx", c"-lineinfo"])
    }

    /// Returns PTX with a `.loc` for every function that is in use. The optimiser would fold some of them away.
    pub fn unoptimised_ptx(&self, source: Bytes, target: Target) -> Result<Vec<u8>, String> {
        self.compile(source, Image::ptx(target), &[c"-ptx", c"-lineinfo", c"-Xcicc", c"-O0"])
    }

    /// Returns the error if the source does not compile to that image. ptxas refuses an instruction that a GPU lacks.
    pub fn error_for(&self, source: Bytes, image: Image) -> Option<String> {
        let sass = Image { from: image.from, ..Image::sass(image.target) };
        self.compile(source, sass, &[c"-cubin"]).err()
    }

    /// Compiles a source for one image in a temporary directory. Returns the output, or nvcc's error.
    fn compile(&self, source: Bytes, image: Image, options: &[Word]) -> Result<Vec<u8>, String> {
        let directory = tempfile::tempdir().map_err(|cause| self.give_up(&cause))?;
        let output = directory.path().join("answer");
        match self.ask(source, image, &[options, &[c"-o", os_word(&output)]].concat())?.error {
            Some(error) => Err(error),
            None => std::fs::read(output).map_err(|cause| format!("nvcc wrote no output: {cause}")),
        }
    }

    /// Runs nvcc on one source for one image, unless a signal or trouble with the machine has ended the check.
    fn ask(&self, source: Bytes, image: Image, options: &[Word]) -> Result<Answer, String> {
        if self.machine_failure().is_some() || self.supervisor.interruption().is_some() {
            return Err(GIVEN_UP.into());
        }
        self.run(source, image, options).map_err(|cause| self.give_up(&cause))?.ok_or_else(|| GIVEN_UP.into())
    }

    /// Returns `None` after trouble.
    fn run(&self, source: Bytes, image: Image, options: &[Word]) -> io::Result<Option<Answer>> {
        let command = self.call.question(source, image, &[options, &[c"-w"]].concat());
        let (stdout, stderr) = (memory_file()?, memory_file()?);
        let exit =
            self.supervisor.run(&command, Streams { stdout: Some(stdout.as_fd()), stderr: Some(stderr.as_fd()) })?;
        let stderr = contents(&stderr)?;
        let error = match ending(exit, &stderr) {
            Ending::Compiled => None,
            Ending::CompilerError(error) | Ending::LinkerError(error) => Some(error),
            Ending::MachineFailure => {
                let _ = self.machine_failure.set(MachineFailure { exit: Some(exit), messages: stderr });
                return Ok(None);
            }
        };
        Ok(Some(Answer { stdout: contents(&stdout)?, stderr, error }))
    }

    /// Ends the check because of trouble with the machine. Returns the error that each later question gets.
    fn give_up(&self, cause: &io::Error) -> String {
        let _ = self.machine_failure.set(MachineFailure { exit: None, messages: format!("{cause}\n").into() });
        GIVEN_UP.into()
    }
}
