use std::fmt;

use crate::os::Word;
use crate::text::shown;

pub const PREPEND_FLAGS: &str = "NVCC_PREPEND_FLAGS";
pub const APPEND_FLAGS: &str = "NVCC_APPEND_FLAGS";

/// Where an argument of a call came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    PrependFlags,
    CommandLine,
    AppendFlags,
    File(Word),
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PrependFlags => formatter.write_str(PREPEND_FLAGS),
            Self::CommandLine => formatter.write_str("the command line"),
            Self::AppendFlags => formatter.write_str(APPEND_FLAGS),
            Self::File(name) => write!(formatter, "options file '{}'", shown(name.to_bytes())),
        }
    }
}
