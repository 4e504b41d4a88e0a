//! The third stage: one run of nvcc, and what it left behind.

pub mod ccache;
mod compiler;
mod ending;
mod outputs;
mod redirect;
pub mod sccache;
mod threads;

pub use compiler::{Attempt, Compiler};
pub use ending::{Ending, cause, ending, overflow_by_device_code, ran_out_of_memory};
pub use outputs::{Outputs, SetAside};
pub use threads::Share;
