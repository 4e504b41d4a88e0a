//! Called `nvcc`, this program is the shim. Called `nvcc-shim`, it is the tool. It also stands in for
//! the programs that list GPUs.

// Rust's own start-up would ignore SIGPIPE and reopen closed descriptors, and nvcc would inherit both.
#![no_main]

use std::ffi::{CStr, c_char, c_int};

use nvcc_shim::os::memory::ExitingAllocator;
use nvcc_shim::os::{Environment, Word, as_path};
use nvcc_shim::toolkit::{DEVICE_QUERY, NVIDIA_SMI, is_shim};
use nvcc_shim::{cli, shim};

#[global_allocator]
static ALLOCATOR: ExitingAllocator = ExitingAllocator;

/// Picks a role from the name that the program was called by: nvcc, a stand-in, or the `nvcc-shim` command.
#[unsafe(no_mangle)]
unsafe extern "C" fn main(_count: c_int, argv: *const *const c_char, envp: *const *const c_char) -> c_int {
    // SAFETY: the C runtime passes two null-terminated lists of strings, and nothing in this program changes them.
    let (mut arguments, environment) = unsafe { (words(argv), Environment::new(words(envp))) };
    // The preloaded library puts the path of the program that it caught in front of that program's own words.
    let caught = arguments.first().and_then(|first| first.to_bytes().strip_prefix(b"nvcc-intercepted=")).map(as_path);
    if caught.is_some() {
        arguments.remove(0);
    }
    if arguments.is_empty() {
        arguments.push(c"");
    }
    let called = as_path(arguments[0].to_bytes());
    // A dynamic build of this program is caught under its other names too.
    let caught = caught.filter(|program| !(called.ends_with(DEVICE_QUERY) && is_shim(program)));
    let name = caught.unwrap_or(called).file_name().unwrap_or_default().to_string_lossy();
    match &*name {
        NVIDIA_SMI | DEVICE_QUERY => shim::stand_in::main(&name, caught, arguments, environment),
        _ if caught.is_some() || is_nvcc(&name) => shim::main(caught, arguments, environment),
        _ => cli::main(&arguments[1..], environment),
    }
}

/// A link such as `nvcc-12.9` is a shim too.
fn is_nvcc(name: &str) -> bool {
    name.starts_with("nvcc") && !name.starts_with("nvcc-shim") && !name.starts_with("nvcc_shim")
}

/// # Safety
/// `list` must be a null-terminated array of C strings that last as long as the process.
unsafe fn words(list: *const *const c_char) -> Vec<Word> {
    // SAFETY: by the contract, every entry up to the null one can be read, and each before it is a string.
    unsafe {
        let count = (0..).take_while(|&index| !(*list.add(index)).is_null()).count();
        (0..count).map(|index| CStr::from_ptr(*list.add(index))).collect()
    }
}
