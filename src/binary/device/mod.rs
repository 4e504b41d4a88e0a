//! The formats of one image: cubin and PTX.

pub mod bare;
pub mod cubin;
pub mod ptx;
pub mod sass;
