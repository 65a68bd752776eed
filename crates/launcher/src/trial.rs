//! What the self-test needs of the kernel: calls that do nothing even where they are allowed, and
//! time to tidy up after Ctrl-C.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicI32, Ordering};

use libc::{c_int, c_long, sighandler_t};
use serde::{Deserialize, Serialize};

/// A system call that the filter must refuse.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Trial {
    /// `unshare(CLONE_NEWUSER)`.
    UserNamespace,
    /// `mount`.
    Mount,
    /// `keyctl`.
    Keyring,
    /// `io_uring_setup`.
    IoUring,
    /// `ioctl(TIOCSTI)`.
    TerminalInput,
}

impl Trial {
    /// Makes the call with an invalid argument. The kernel objects to that argument, whereas a
    /// filter answers first, with an error of its own.
    pub fn is_refused(self) -> bool {
        let (number, first, second): (c_long, c_long, c_long) = match self {
            Self::UserNamespace => (libc::SYS_unshare, (libc::CLONE_NEWUSER | 1).into(), 0),
            Self::Mount => (libc::SYS_mount, 0, 0),
            Self::Keyring => (libc::SYS_keyctl, -1, 0),
            Self::IoUring => (libc::SYS_io_uring_setup, 0, 0),
            Self::TerminalInput => (libc::SYS_ioctl, -1, libc::TIOCSTI as c_long),
        };
        let null: c_long = 0;
        // SAFETY: every pointer is null, and each call fails before it changes anything.
        let result = unsafe { libc::syscall(number, first, second, null, null, null) };
        let error = io::Error::last_os_error().raw_os_error();
        result == -1 && matches!(error, Some(libc::EPERM | libc::ENOSYS))
    }
}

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
