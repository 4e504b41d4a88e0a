use std::cell::OnceCell;
use std::env::split_paths;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Output;

use super::Supplements;
use crate::arch::{Image, Release, Version};
use crate::nvcc::{APPEND_FLAGS, PREPEND_FLAGS};
use crate::os::supervise::Command;
use crate::os::variables::VISITED;
use crate::os::{Environment, os_word, preload};
use crate::text::{joined, shown};

/// The real compiler. It is asked each question once at most, and only when the answer is needed.
#[derive(Debug)]
pub struct Nvcc {
    pub path: PathBuf,
    /// It has no `nvcc.profile` beside it, so it must be a script or program that calls the real one.
    pub is_wrapper: bool,
    pub supplements: Supplements,
    version: OnceCell<Version>,
    release: OnceCell<Release>,
}

#[derive(Debug, thiserror::Error)]
#[error("'{} {question}' {problem}; check that it is a working nvcc, or name another with the nvcc setting", nvcc.display())]
pub struct AskError {
    nvcc: PathBuf,
    question: String,
    problem: String,
}

impl Nvcc {
    pub fn new(path: PathBuf, is_wrapper: bool) -> Self {
        Self {
            path,
            is_wrapper,
            supplements: Supplements::default(),
            version: OnceCell::new(),
            release: OnceCell::new(),
        }
    }

    /// Returns a compiler that need not be asked, because its version and targets are known.
    pub fn known(path: PathBuf, is_wrapper: bool, release: Release) -> Self {
        Self { version: release.version.into(), release: release.into(), ..Self::new(path, is_wrapper) }
    }

    /// Returns the directory that its `bin` lies in.
    pub fn root(&self) -> Option<&Path> {
        self.path.parent()?.parent()
    }

    /// Returns true if this is a wrapper through which the current call has passed already.
    pub fn was_visited(&self, environment: &Environment) -> bool {
        self.is_wrapper
            && environment.get(VISITED).is_some_and(|list| split_paths(list).any(|visited| visited == self.entry()))
    }

    /// Notes in the environment that this wrapper script has been run, so that a shim behind it does not pick it again.
    pub fn mark_visited(&self, environment: &mut Environment) {
        if self.is_wrapper {
            environment.append(VISITED, self.entry());
        }
    }

    /// Returns the path as one item of a colon-separated list.
    fn entry(&self) -> OsString {
        self.path.to_string_lossy().replace(':', "%3A").into()
    }

    /// Returns the CUDA version that `nvcc --version` names. nvcc is asked only once.
    pub fn version(&self, environment: &Environment) -> Result<Version, AskError> {
        if let Some(&version) = self.version.get() {
            return Ok(version);
        }
        let answer = self.ask(&["--version"], environment)?;
        let text = String::from_utf8_lossy(&answer.stdout);
        let version =
            text.split_once("release ").and_then(|(_, rest)| Version::parse(rest.split([',', ' ', '\n']).next()?));
        let version = version.ok_or_else(|| {
            self.error(&["--version"], format!("named no release ({})", shown(answer.stderr.trim_ascii())))
        })?;
        Ok(*self.version.get_or_init(|| version))
    }

    /// Returns nvcc's version and the architectures that it builds. nvcc is asked only once.
    pub fn release(&self, environment: &Environment) -> Result<&Release, AskError> {
        if let Some(release) = self.release.get() {
            return Ok(release);
        }
        let version = self.version(environment)?;
        let codes = self.ask(&["--list-gpu-code"], environment)?.stdout;
        let numbers =
            codes.split(u8::is_ascii_whitespace).filter_map(Image::parse).map(|image| image.target.number).collect();
        Ok(self.release.get_or_init(|| Release::new(version, numbers)))
    }

    /// Returns the directory of the real compiler. For a wrapper, only a dry run shows that.
    pub fn home(&self, environment: &Environment) -> Option<PathBuf> {
        let steps = self.ask(&["--dryrun", "-E", "-x", "cu", "/dev/null"], environment).ok()?.stderr;
        steps
            .split(|&byte| byte == b'\n')
            .find_map(|line| line.strip_prefix(b"#$ _HERE_="))
            .map(|here| crate::os::as_path(here).into())
    }

    /// Runs nvcc with these arguments alone, and none from the environment.
    pub fn ask(&self, question: &[impl AsRef<OsStr>], environment: &Environment) -> Result<Output, AskError> {
        tracing::debug!("asking {} {}", self.path.display(), spelled(question));
        let mut environment = environment.clone();
        self.mark_visited(&mut environment);
        preload::remove(&mut environment);
        environment.unset(PREPEND_FLAGS);
        environment.unset(APPEND_FLAGS);
        let argv = [os_word(&self.path)].into_iter().chain(question.iter().map(os_word)).collect();
        Command::new(argv, environment)
            .output()
            .map_err(|cause| self.error(question, format!("could not run: {cause}")))
    }

    fn error(&self, question: &[impl AsRef<OsStr>], problem: String) -> AskError {
        AskError { nvcc: self.path.clone(), question: spelled(question), problem }
    }
}

fn spelled(question: &[impl AsRef<OsStr>]) -> String {
    joined(question.iter().map(|word| word.as_ref().display()), " ")
}
