//! Holds the kernels that `build.rs` compiles.
