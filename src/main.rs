//! Called `nvcc`, this program is the shim. Called `nvcc-shim`, it is the tool.

// Rust's own start-up would ignore SIGPIPE and reopen closed descriptors, and nvcc would inherit both.
#![no_main]

use std::ffi::{CStr, c_char, c_int};

use nvcc_shim::os::{Environment, Word};
use nvcc_shim::{cli, shim};

#[unsafe(no_mangle)]
unsafe extern "C" fn main(_count: c_int, argv: *const *const c_char, envp: *const *const c_char) -> c_int {
    // SAFETY: the C runtime passes two null-terminated lists of strings, and nothing in this program changes them.
    let (mut arguments, environment) = unsafe { (words(argv), Environment::new(words(envp))) };
    let program = if arguments.is_empty() { c"" } else { arguments.remove(0) };
    let name = program.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    // The preloaded library puts the path of the nvcc that it caught first. A link such as `nvcc-12.9` is a shim too.
    if name == b"nvcc-intercepted" && !arguments.is_empty() {
        shim::main(Some(arguments.remove(0)), arguments, environment)
    } else if name.starts_with(b"nvcc") && !name.starts_with(b"nvcc-shim") && !name.starts_with(b"nvcc_shim") {
        shim::main(None, arguments, environment)
    } else {
        cli::main(&arguments, environment)
    }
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
