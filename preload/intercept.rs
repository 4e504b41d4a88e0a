//! Loaded into every process by `LD_PRELOAD`. Inside a real nvcc, a compiler cache, the toolkit's device query, GCC's
//! compiler proper, or a linker that is given CUDA or a path of ours, it execs the shim. Anywhere else it does nothing.
//! It needs no libc and wraps no function.
//! `build.rs` compiles it, and `install` writes the shim's path into it.

#![no_std]

use core::{arch::asm, ffi::c_char, mem::MaybeUninit, ptr};

const PATH_MAX: usize = 4096;
const AT_FDCWD: usize = -100isize as usize;
const PR_GET_NAME: usize = 16;
/// The numbers of the system calls prctl, readlinkat, faccessat, execve and write.
const CALLS: [usize; 5] = if cfg!(target_arch = "x86_64") { [157, 267, 269, 59, 1] } else { [167, 78, 48, 221, 64] };
/// The shim gets this, and the path of the program that it replaces, as its first argument.
const PREFIX: [u8; 17] = *b"nvcc-intercepted=";
const FAILED: &str =
    "nvcc-shim: warning: the shim is gone, so this nvcc does not get the policy. Run under it again.\n";

/// `install` finds this text in the library, and overwrites it with the path of the shim.
static SHIM: [[u8; 16]; 64] = [*b"<path of a shim>"; 64];

#[used]
#[unsafe(link_section = ".init_array")]
static START: unsafe extern "C" fn(i32, *mut usize, *const *const u8) = start;

/// AddressSanitizer refuses to start behind any preloaded library without this.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}

/// Runs before the program's `main`, and replaces the program with the shim if it is one of those named above.
///
/// # Safety
/// glibc passes the lists on the first stack, where the slot of `argc` lies before `argv`.
unsafe extern "C" fn start(_count: i32, argv: *mut usize, envp: *const *const u8) {
    let [prctl, _, faccessat, execve, write] = CALLS;
    let mut buffers = MaybeUninit::<[[u8; PATH_MAX]; 2]>::uninit();
    let (mut name, word) = ([0u8; 16], buffers.as_mut_ptr().cast::<u8>());
    let (program, profile) = (word.wrapping_add(PREFIX.len()), word.wrapping_add(PATH_MAX));
    // SAFETY: each buffer has room for what the kernel writes and for what is added, and every string ends in NUL.
    unsafe {
        call(prctl, [PR_GET_NAME, name.as_mut_ptr() as usize, 0, 0]);
        let is_linker = is_one_of(name.as_ptr(), [b"ld\0", b"ld.bfd\0", b"ld.gold\0", b"ld.lld\0"])
            || is_one_of(name.as_ptr(), [b"ld.mold\0", b"mold\0", b"lld\0", b"ld.gnu\0"]);
        let links_cuda = is_linker && may_concern_the_shim(argv.cast());
        let is_helper = links_cuda || starts_with(name.as_ptr(), b"cc1\0") || starts_with(name.as_ptr(), b"cc1plus\0");
        if !is_helper && !is_one_of(name.as_ptr(), [b"nvcc", b"ccache", b"sccache\0", b"__nvcc_device_q"]) {
            return;
        }
        let (length @ 1.., 1..) = (read_own_path(program), read_own_path(profile)) else { return };
        program.offset(length).write(0);
        // A script or a link has such a name too, but runs as another program.
        let start = (0..length).rfind(|&at| program.offset(at).read() == b'/').map_or(0, |slash| slash + 1);
        let file = program.offset(start);
        profile.offset(start).cast::<[u8; 13]>().write(*b"nvcc.profile\0");
        let is_nvcc = starts_with(file, b"nvcc") && call(faccessat, [AT_FDCWD, profile as usize, 0, 0]) == 0;
        let is_other = is_helper || is_one_of(file, [b"nvcc\0", b"ccache", b"sccache\0", b"__nvcc_device_query\0"]);
        if is_nvcc || (is_other && !is_let_through(envp, program, length as usize)) {
            word.cast::<[u8; PREFIX.len()]>().write(PREFIX);
            let count = argv.sub(1).replace(word as usize);
            call(execve, [ptr::read_volatile(&SHIM.as_ptr()) as usize, argv.sub(1) as usize, envp as usize, 0]);
            argv.sub(1).write(count);
            if is_nvcc {
                call(write, [2, FAILED.as_ptr() as usize, FAILED.len(), 0]);
            }
        }
    }
}

/// Writes the path of the running program to `buffer`, and returns its length or a negative error number.
unsafe fn read_own_path(buffer: *mut u8) -> isize {
    let [_, readlinkat, ..] = CALLS;
    // SAFETY: the caller passes room for this many bytes. The rest is for the prefix, or for another file name.
    unsafe { call(readlinkat, [AT_FDCWD, c"/proc/self/exe".as_ptr() as usize, buffer as usize, PATH_MAX - 32]) }
}

/// Returns true if the shim itself has started `program`, a string of `length` bytes. Its children are caught again.
unsafe fn is_let_through(envp: *const *const u8, program: *const u8, length: usize) -> bool {
    const NAME: &[u8] = b"NVCC_SHIM_LET_THROUGH=";
    // SAFETY: the caller passes a list of strings that ends in a null pointer, and a path with its NUL.
    unsafe {
        let path = &*ptr::slice_from_raw_parts(program, length + 1);
        let mut entries = (0..).map(|index| envp.add(index).read()).take_while(|entry| !entry.is_null());
        entries.any(|entry| starts_with(entry, NAME) && starts_with(entry.add(NAME.len()), path))
    }
}

/// Returns true if any word of `argv` names a path below a directory of nvcc-shim or one of CUDA's two
/// libraries that a remedy is about, or is an `@file` that could.
unsafe fn may_concern_the_shim(argv: *const *const u8) -> bool {
    // SAFETY: the caller passes a list of strings that ends in a null pointer, and each is read up to its NUL.
    unsafe {
        let mut words = (0..).map(|index| argv.add(index).read()).take_while(|word| !word.is_null());
        words.any(|word| {
            let mut places = (0..).map(|index| word.add(index)).take_while(|place| place.read_volatile() != 0);
            starts_with(word, b"@")
                || places.any(|place| is_one_of(place, [b"/nvcc-shim/", b"-lcudart", b"libcudart", b"-lnvToolsExt"]))
        })
    }
}

/// Returns true if the C string `text` starts with any of the four prefixes.
unsafe fn is_one_of(text: *const u8, [first, second, third, fourth]: [&[u8]; 4]) -> bool {
    // SAFETY: the caller passes a string.
    unsafe {
        starts_with(text, first) || starts_with(text, second) || starts_with(text, third) || starts_with(text, fourth)
    }
}

unsafe fn starts_with(text: *const u8, start: &[u8]) -> bool {
    // SAFETY: the caller passes a string, and its NUL ends the comparison. A volatile read never becomes memcmp.
    start.iter().enumerate().all(|(index, &byte)| unsafe { text.add(index).read_volatile() } == byte)
}

/// Makes the system call `number`, without the C library.
unsafe fn call(number: usize, [a, b, c, d]: [usize; 4]) -> isize {
    let result;
    // SAFETY: this is the kernel's calling convention. The caller answers for the arguments.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("syscall", inout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, out("rcx") _, out("r11") _);
        #[cfg(target_arch = "aarch64")]
        asm!("svc 0", in("x8") number, inout("x0") a => result, in("x1") b, in("x2") c, in("x3") d);
    }
    result
}

#[panic_handler]
fn never(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
