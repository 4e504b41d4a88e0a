//! The program driven from outside, against real nvcc and real build tools.
//! Tests with `each_toolkit` in their name run on every toolkit that `TEST_TOOLKITS` lists.

mod auditing;
mod bad_input;
mod build_systems;
mod compiling;
mod corrupt_files;
mod differential;
mod doctor;
mod empty_kernels;
mod exceptions;
mod exec;
mod failing;
mod guards;
mod inspecting;
mod installing;
mod intercepting;
mod journal;
mod kills;
mod load;
mod losses;
mod manual;
mod memory;
mod mirror;
mod no_gpu;
mod packaged;
mod planning;
mod reading;
mod repairing;
mod running;
mod settings;
mod stable;
mod support;
mod threads;
mod traces;
mod trying;
mod verifying;
