//! When this process runs out of memory, it exits with a message in place of aborting.

use std::alloc::{GlobalAlloc, Layout, System};

use nix::libc;
use nix::sys::resource::{Resource, getrlimit};

const MESSAGE: &str = "nvcc-shim: out of memory; raise the limit (ulimit -v), or name fewer files at a time\n";
/// The C library reserves this much address space for each thread's heap, and a thread needs room to work too.
const ADDRESS_SPACE_PER_THREAD: u64 = 256 << 20;

/// Returns how many threads fit within the limit on address space.
pub fn room_for_threads() -> usize {
    getrlimit(Resource::RLIMIT_AS).map_or(usize::MAX, |(limit, _)| (limit / ADDRESS_SPACE_PER_THREAD).max(1) as usize)
}

pub struct ExitingAllocator;

/// Passes on the result of an allocation, or exits with a message if it failed.
fn checked(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        // SAFETY: the message is valid for the write, and neither call allocates.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(2);
        }
    }
    memory
}

// SAFETY: every call goes to the system's allocator as it came.
unsafe impl GlobalAlloc for ExitingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        checked(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { System.dealloc(memory, layout) }
    }
}
