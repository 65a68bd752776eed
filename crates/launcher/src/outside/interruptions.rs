//! Lets the self-test tidy up after Ctrl-C, and `stockade diff` wait for its pager.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicI32, Ordering};

use libc::{c_int, sighandler_t};

static INTERRUPTION: AtomicI32 = AtomicI32::new(0);

/// From now on, a signal that asks this process to end is only noted, for [`interruption`].
/// Children would inherit a mask, but they do not inherit a handler.
pub fn defer_interruptions() {
    extern "C" fn note(signal: c_int) {
        INTERRUPTION.store(signal, Ordering::Relaxed);
    }
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: the handler only stores to an atomic, which is async-signal-safe.
        unsafe {
            if libc::signal(signal, note as *const () as sighandler_t) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
}

/// How this process would have ended by now, but for [`defer_interruptions`].
pub fn interruption() -> Option<ExitStatus> {
    let signal = INTERRUPTION.load(Ordering::Relaxed);
    (signal != 0).then(|| ExitStatus::from_raw(signal))
}
