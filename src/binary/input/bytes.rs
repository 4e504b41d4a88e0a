//! Reading parts of untrusted bytes, with an error where they lie out of bounds.

use zerocopy::FromBytes;

use crate::binary::error::{Fault, corrupt};

const OUT_OF_BOUNDS: &str = "a size or offset points past the end of its data";

pub fn slice(data: &[u8], offset: u64, length: u64) -> Result<&[u8], Fault> {
    object::ReadRef::read_bytes_at(data, offset, length).map_err(|()| corrupt(OUT_OF_BOUNDS))
}

pub fn record<T: FromBytes>(data: &[u8], offset: u64) -> Result<T, Fault> {
    T::read_from_bytes(slice(data, offset, size_of::<T>() as u64)?).map_err(|_| corrupt(OUT_OF_BOUNDS))
}
