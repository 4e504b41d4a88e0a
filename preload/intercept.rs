//! Loaded into every process by `LD_PRELOAD`. Inside a real nvcc it execs the shim; anywhere else it does nothing.
//! It needs no libc and wraps no function. `build.rs` compiles it, and `install` writes the shim's path into it.

#![no_std]

use core::{arch::asm, ffi::c_char, mem::MaybeUninit, ptr};

const PATH_MAX: usize = 4096;
/// `AT_FDCWD` and `PR_GET_NAME`.
const HERE: usize = -100isize as usize;
const GET_NAME: usize = 16;
/// prctl, readlinkat, faccessat, execve, write.
const CALLS: [usize; 5] = if cfg!(target_arch = "x86_64") { [157, 267, 269, 59, 1] } else { [167, 78, 48, 221, 64] };
const FAILED: &str =
    "nvcc-shim: warning: the shim is gone, so this nvcc does not get the policy. Run under it again.\n";

static SHIM: [[u8; 16]; 64] = [*b"<path of a shim>"; 64];

#[used]
#[unsafe(link_section = ".init_array")]
static START: unsafe extern "C" fn(i32, *mut usize, usize) = start;

/// AddressSanitizer refuses to start behind any preloaded library without this.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}

/// # Safety
/// glibc passes the lists on the first stack, where the slot of `argc` lies before `argv`. Only nvcc gets to use them.
unsafe extern "C" fn start(_count: i32, argv: *mut usize, envp: usize) {
    let [prctl, readlinkat, faccessat, execve, write] = CALLS;
    let (mut name, mut paths) = ([0u8; 16], MaybeUninit::<[[u8; PATH_MAX]; 2]>::uninit());
    let (program, profile) = (paths.as_mut_ptr().cast::<u8>(), paths.as_mut_ptr().cast::<u8>().wrapping_add(PATH_MAX));
    // SAFETY: each path has room for what the kernel writes and for the 13 bytes that are added.
    unsafe {
        call(prctl, [GET_NAME, name.as_mut_ptr() as usize, 0, 0]);
        let read =
            |path: *mut u8| call(readlinkat, [HERE, c"/proc/self/exe".as_ptr() as usize, path as usize, PATH_MAX - 16]);
        let [b'n', b'v', b'c', b'c', ..] = name else { return };
        let (length @ 1.., 1..) = (read(program), read(profile)) else { return };
        program.offset(length).write(0);
        // A script or a ccache link has nvcc's name too, but runs as another program.
        let file = (0..length).rfind(|&at| program.offset(at).read() == b'/').map_or(0, |slash| slash + 1);
        let is_nvcc = length - file >= 4 && program.offset(file).cast::<[u8; 4]>().read() == *b"nvcc";
        profile.offset(file).cast::<[u8; 13]>().write(*b"nvcc.profile\0");
        if is_nvcc && call(faccessat, [HERE, profile as usize, 0, 0]) == 0 {
            let kept =
                argv.sub(1).cast::<[usize; 2]>().replace([c"nvcc-intercepted".as_ptr() as usize, program as usize]);
            call(execve, [ptr::read_volatile(&SHIM.as_ptr()) as usize, argv.sub(1) as usize, envp, 0]);
            argv.sub(1).cast::<[usize; 2]>().write(kept);
            call(write, [2, FAILED.as_ptr() as usize, FAILED.len(), 0]);
        }
    }
}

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
