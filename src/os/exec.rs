use std::fs::File;
use std::io::Read;

use nix::errno::Errno;

use super::{Environment, Word, as_path};
use crate::text::shown;

#[derive(Debug, thiserror::Error)]
#[error("cannot run {program}: {}; {}", cause.desc(), self.remedy())]
pub struct ExecError {
    program: String,
    cause: Errno,
}

impl ExecError {
    pub fn new(program: Word, cause: Errno) -> Self {
        Self { program: shown(program.to_bytes()), cause }
    }

    /// Returns what the user can do about a program that could not be started.
    fn remedy(&self) -> &'static str {
        match self.cause {
            Errno::E2BIG => {
                "an options file that names a target is unfolded onto the command line, so move the targets out of it"
            }
            Errno::EACCES => "make it executable with chmod +x, or put its interpreter before it",
            _ => "check that it is an executable for this machine",
        }
    }
}

/// Replaces this process. `Command::exec` would reset an ignored SIGPIPE and copy every argument.
pub fn exec(program: Word, argv: &[Word], environment: &Environment) -> ExecError {
    let Err(mut cause) = nix::unistd::execve(program, argv, environment.entries());
    // `env` and shells take a text file without `#!` for a shell script, so this does too.
    if cause == Errno::ENOEXEC && is_text(program) {
        let argv = [&[c"/bin/sh", program], argv.get(1..).unwrap_or_default()].concat();
        let Err(shell_error) = nix::unistd::execve(argv[0], &argv, environment.entries());
        cause = shell_error;
    }
    ExecError::new(program, cause)
}

/// Returns true if the program's file starts as text does, with no NUL.
fn is_text(program: Word) -> bool {
    let mut head = [0; 64];
    File::open(as_path(program.to_bytes()))
        .and_then(|mut file| file.read(&mut head))
        .is_ok_and(|length| !head[..length].contains(&0))
}
