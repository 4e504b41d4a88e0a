//! Reading a mapped file that has shrunk raises SIGBUS. This handler makes such a read return zeros, and records it.

use std::ffi::{c_int, c_void};
use std::num::NonZeroUsize;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use nix::libc::{self, siginfo_t};
use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};

use super::signals::{Disposition, set_disposition};

/// The addresses of the latest faults.
static FAULTS: [AtomicUsize; 32] = [const { AtomicUsize::new(0) }; 32];
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// Handles SIGBUS from a mapped file that has shrunk: it notes the address, and maps a page of zeros there.
extern "C" fn put_zeros(_signal: c_int, info: *mut siginfo_t, _context: *mut c_void) {
    // SAFETY: the kernel passes a valid `info`. The page that is replaced has lost its contents, and no call here
    // takes a lock or allocates.
    let was_handled = unsafe {
        let (address, page) = ((*info).si_addr().addr(), libc::getauxval(libc::AT_PAGESZ) as usize);
        FAULTS[COUNT.fetch_add(1, Relaxed) % FAULTS.len()].store(address, Relaxed);
        let (start, flags) = (NonZeroUsize::new(address & !(page - 1)), MapFlags::MAP_PRIVATE | MapFlags::MAP_FIXED);
        (*info).si_code == libc::BUS_ADRERR
            && mmap_anonymous(start, NonZeroUsize::MIN, ProtFlags::PROT_READ, flags).is_ok()
    };
    if !was_handled {
        set_disposition(Signal::SIGBUS, Disposition::Default);
        let _ = raise(Signal::SIGBUS);
    }
}

/// Keeps a file that shrinks while it is mapped from killing this process.
pub fn install_handler() {
    static INSTALLED: Once = Once::new();
    let action = SigAction::new(SigHandler::SigAction(put_zeros), SaFlags::empty(), SigSet::empty());
    INSTALLED.call_once(|| {
        // SAFETY: the handler is async-signal-safe.
        let _ = unsafe { sigaction(Signal::SIGBUS, &action) };
    });
}

/// Returns true if a part of `map` was replaced by zeros. It forgets those faults, as the next map may get the same address.
pub fn happened_in(map: &[u8]) -> bool {
    let range = map.as_ptr().addr()..map.as_ptr().addr() + map.len();
    let mut happened = false;
    for fault in &FAULTS {
        if range.contains(&fault.load(Relaxed)) {
            fault.store(0, Relaxed);
            happened = true;
        }
    }
    happened
}
