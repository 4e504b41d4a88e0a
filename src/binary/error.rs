use std::io;

use serde::Serialize;

use crate::binary::Location;

/// What is wrong with some bytes.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("truncated or corrupt: {0}; rebuild it or fetch it again")]
    Corrupt(String),
    #[error("{0}, which this version cannot judge; use a newer nvcc-shim, or leave the file out")]
    Unknown(String),
    #[error("{0} is not supported; unpack it first")]
    Unsupported(String),
    #[error("{0}; if that is genuine, leave the file out")]
    Limit(String),
    #[error("{0}")]
    Hidden(&'static str),
    /// The file was not read. It could hold device code, but shows no sign of that.
    #[error("{0}")]
    Unread(String),
    #[error("it changed or became unreadable while it was being read; try again when the build has ended")]
    Changed,
    #[error("cannot read it: {0}; check the path and its permissions")]
    Io(#[from] io::Error),
    #[error("member {0}: {1}")]
    InMember(String, Box<Fault>),
}

impl From<object::Error> for Fault {
    fn from(error: object::Error) -> Self {
        corrupt(error)
    }
}

pub fn corrupt(what: impl ToString) -> Fault {
    Fault::Corrupt(what.to_string())
}

/// A file that could not be judged.
#[derive(Debug, Serialize, thiserror::Error)]
#[error("{file}: {error}")]
pub struct BinaryError {
    pub file: String,
    pub error: String,
    #[serde(skip)]
    pub location: Location,
    /// The user did not name the file, and it shows no sign of CUDA. It is counted as not read, and fails no command.
    #[serde(skip)]
    pub is_passed_over: bool,
}

impl BinaryError {
    pub fn new(location: Location, fault: impl Into<Fault>) -> Self {
        Self { file: location.to_string(), error: fault.into().to_string(), location, is_passed_over: false }
    }
}
