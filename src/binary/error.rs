use std::io;

use serde::Serialize;

/// What is wrong with some bytes.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("truncated or corrupt: {0}; rebuild it or fetch it again")]
    Corrupt(String),
    #[error("{0}, which this version cannot judge; use a newer nvcc-shim, or leave the file out")]
    Unknown(String),
    #[error("{0}; if that is genuine, leave the file out")]
    Limit(String),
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

pub(super) fn corrupt(what: impl ToString) -> Fault {
    Fault::Corrupt(what.to_string())
}

/// A file that could not be judged.
#[derive(Debug, Serialize, thiserror::Error)]
#[error("{file}: {error}")]
pub struct BinaryError {
    pub file: String,
    pub error: String,
}

impl BinaryError {
    pub(super) fn new(file: String, fault: impl Into<Fault>) -> Self {
        Self { file, error: fault.into().to_string() }
    }
}
