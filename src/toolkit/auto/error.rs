use std::path::PathBuf;

use crate::arch::Version;
use crate::store::StoreError;
use crate::toolkit::AskError;

#[derive(Debug, thiserror::Error)]
pub enum AutoError {
    #[error("no CUDA toolkit that can be fetched fits: {0}. Change that, or name a compiler with --nvcc")]
    NoneFits(String),
    #[error(
        "fetching {what} needs micromamba, mamba or conda on PATH{}. Get micromamba from https://mamba.readthedocs.io",
        if *pip_would_do { ", or else pip or uv" } else { "" }
    )]
    NoClient { what: String, pip_would_do: bool },
    #[error("{client} could not fetch {what}, and nothing of it was kept. Mend that, and run again. It said:\n{words}")]
    Fetch { client: String, what: String, words: String },
    #[error("{} cannot build a small kernel on this machine: {error}", nvcc.display())]
    Trial { nvcc: PathBuf, error: String },
    #[error("nvcc works with no host compiler here: {error}. Name one with --host-compiler, or mend this: {cause}")]
    NoHostCompiler { error: String, cause: Box<AutoError> },
    #[error("the headers of {} do not say which GCC it takes", .0.display())]
    UnknownGccBound(PathBuf),
    #[error(
        "CUDA {version} lacks {names}, and is too old for those to be fetched; install them, or use --libraries=none"
    )]
    TooOldForLibraries { version: Version, names: String },
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Ask(#[from] AskError),
}
