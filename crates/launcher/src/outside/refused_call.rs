//! The self-test's system calls, which do nothing even where they are allowed.

use std::io;

use libc::c_long;
use serde::{Deserialize, Serialize};

/// A system call that the filter must refuse.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum RefusedCall {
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

impl RefusedCall {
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
