//! Getting at the bytes of a file or an image safely, and without reading more than is needed.

pub mod bytes;
pub mod lz4;
pub mod mapped;
pub mod payload;
