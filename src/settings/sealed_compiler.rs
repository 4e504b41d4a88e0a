//! The nvcc that a shim was installed with, and whether it is still that one.

use std::fmt;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use crate::arch::{Release, Version};
use crate::os::Environment;
use crate::toolkit::{Nvcc, Supplements};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SealedCompiler {
    pub path: PathBuf,
    pub is_wrapper: bool,
    pub identity: Identity,
    pub release: Release,
    pub supplements: Supplements,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the toolkit changed under it: {} is gone or is not the CUDA {version} compiler that it was installed with; \
     reinstall with nvcc-shim install or run, and configure afresh: with cmake --fresh, or in a new build directory", path.display()
)]
pub struct ToolkitChanged {
    path: PathBuf,
    version: Version,
}

impl SealedCompiler {
    /// Returns the nvcc as `install` found it, without asking it anything.
    pub fn as_recorded(&self) -> Nvcc {
        let mut nvcc = Nvcc::known(self.path.clone(), self.is_wrapper, self.release.clone());
        nvcc.supplements = self.supplements.clone();
        nvcc
    }

    /// Returns the compiler, or an error if it is no longer the one that the shim was installed with.
    pub fn check(&self, environment: &Environment) -> Result<Nvcc, ToolkitChanged> {
        let nvcc = self.as_recorded();
        // A wrapper's file can stay the same while the toolkit behind it changes.
        let needs_asking = self.is_wrapper && !nvcc.was_visited(environment);
        if self.identity.matches(&self.path) && (!needs_asking || self.reports_same_version(environment)) {
            Ok(nvcc)
        } else {
            Err(ToolkitChanged { path: self.path.clone(), version: self.release.version })
        }
    }

    fn reports_same_version(&self, environment: &Environment) -> bool {
        let answer = Nvcc::new(self.path.clone(), self.is_wrapper).version(environment);
        answer.is_ok_and(|version| version == self.release.version)
    }
}

/// What shows whether an nvcc file has changed. It has no inode number, which a shared file system varies between nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    size: u64,
    seconds: i64,
    nanoseconds: i64,
    /// A hash of the contents. It is compared only if the time has changed.
    digest: Option<u64>,
}

impl Identity {
    pub fn of(path: &Path) -> io::Result<Self> {
        Ok(Self { digest: Some(xxh3_64(&fs::read(path)?)), ..Self::without_digest(path)? })
    }

    pub fn without_digest(path: &Path) -> io::Result<Self> {
        let file = fs::metadata(path)?;
        Ok(Self { size: file.len(), seconds: file.mtime(), nanoseconds: file.mtime_nsec(), digest: None })
    }

    /// Returns true if the file at `path` is still the same one: by its size and time, or else by its contents.
    fn matches(self, path: &Path) -> bool {
        let Ok(now) = Self::without_digest(path) else { return false };
        // Archives and container layers keep whole seconds only.
        let has_same_time = now.seconds == self.seconds && [0, self.nanoseconds].contains(&now.nanoseconds);
        now.size == self.size && (has_same_time || Self::of(path).is_ok_and(|now| now.digest == self.digest))
    }

    /// Reads the size, modification time and optional digest of a file, as `Display` wrote them.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split(' ');
        Some(Self {
            size: parts.next()?.parse().ok()?,
            seconds: parts.next()?.parse().ok()?,
            nanoseconds: parts.next()?.parse().ok()?,
            digest: parts.next().and_then(|digest| digest.parse().ok()),
        })
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {} {}", self.size, self.seconds, self.nanoseconds)?;
        self.digest.map_or(Ok(()), |digest| write!(formatter, " {digest}"))
    }
}
