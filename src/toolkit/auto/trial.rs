//! Building a small program, to see whether nvcc gets on with a host compiler.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use super::error::AutoError;
use crate::arch::Version;
use crate::causes::{Cause, Messages};
use crate::os::Environment;
use crate::store::{DataDirectory, StoreError};
use crate::toolkit::{HostDefect, Nvcc};

pub const TRIAL_PROGRAM: &str = "#include <cmath>\n#include <string>\n\
    __global__ void kernel(int *out) { *out = 1; }\nint main() { kernel<<<1, 1>>>(0); return std::string(\"\").size(); }\n";
/// A compiler that is too old only warns of `-std=c++17`, but lacks this header.
const NEEDS_CPP17: &str = "#include <optional>\nstd::optional<int> maybe;\n";
const FIRST_WITH_CPP17: Version = Version(11, 0);

pub struct Trial<'a> {
    nvcc: &'a Nvcc,
    version: Version,
    data: &'a DataDirectory,
    environment: &'a Environment,
    /// This is set once a trial has needed it.
    pub header_directory: Option<PathBuf>,
}

/// Why a host compiler is not fully fit.
pub struct Unfit {
    pub defect: HostDefect,
    pub error: String,
}

impl<'a> Trial<'a> {
    pub fn new(nvcc: &'a Nvcc, data: &'a DataDirectory, environment: &'a Environment) -> Result<Self, AutoError> {
        Ok(Self { nvcc, version: nvcc.version(environment)?, data, environment, header_directory: None })
    }

    /// Tries a host compiler, or with `None` the one that nvcc finds by itself.
    pub fn with(&mut self, compiler: Option<&Path>) -> Result<Option<Unfit>, AutoError> {
        let (source, options) = if self.version < FIRST_WITH_CPP17 {
            (TRIAL_PROGRAM.into(), &[][..])
        } else {
            (format!("{NEEDS_CPP17}{TRIAL_PROGRAM}"), &["-std=c++17"][..])
        };
        let mut error = self.first_error(compiler, &source, options)?;
        let clashes = error.as_deref().is_some_and(|error| Cause::of(error, self.version) == Some(Cause::CLibrary));
        if clashes && self.header_directory.is_none() {
            let header = self.data.keep_file("include/bits/mathcalls.h".as_ref(), include_bytes!("mathcalls.h"))?;
            self.header_directory = header.ancestors().nth(2).map(Into::into);
            error = self.first_error(compiler, &source, options)?;
        }
        if let Some(error) = error {
            return Ok(Some(Unfit { defect: HostDefect::Fails, error }));
        }
        let error = self.first_error(compiler, TRIAL_PROGRAM, &["-std=c++11", "-c"])?;
        Ok(error.map(|error| Unfit { defect: HostDefect::FailsUnderCpp11, error }))
    }

    /// Returns nvcc's first error, or `None` if the source builds.
    fn first_error(
        &self,
        compiler: Option<&Path>,
        source: &str,
        options: &[&str],
    ) -> Result<Option<String>, AutoError> {
        let directory = tempfile::tempdir().map_err(StoreError::cannot("write to", &std::env::temp_dir()))?;
        let file = directory.path().join("trial.cu");
        fs::write(&file, source).map_err(StoreError::cannot("write", &file))?;
        let mut arguments: Vec<OsString> = vec![file.into(), "-o".into(), directory.path().join("trial").into()];
        arguments.extend(options.iter().map(Into::into));
        for (option, value) in [("-ccbin", compiler), ("-isystem", self.header_directory.as_deref())] {
            arguments.extend(value.into_iter().flat_map(|path| [option.into(), path.into()]));
        }
        // A build gets these through the mirror.
        for root in self.nvcc.root().into_iter().chain(self.nvcc.supplements.library_roots.iter().map(PathBuf::as_path))
        {
            arguments.extend(["-L".into(), root.join("lib").into()]);
        }
        for root in &self.nvcc.supplements.library_roots {
            arguments.extend(["-isystem".into(), root.join("include").into()]);
        }
        let answer = self.nvcc.ask(&arguments, self.environment)?;
        Ok(if answer.status.success() { None } else { Some(Messages::new(&answer.stderr).reason()) })
    }
}
