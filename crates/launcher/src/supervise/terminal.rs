//! The caller's terminal, which the command's process group borrows.

use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::process::{Pid, getpgrp};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

pub(crate) struct Terminal {
    device: OwnedFd,
    /// In a pipeline the terminal may be a pager's, so it is lent only when the command asks.
    pub(crate) lend_at_start: bool,
}

impl Terminal {
    /// The controlling terminal, if there is one.
    pub(crate) fn find() -> Option<Self> {
        let device = fs::open("/dev/tty", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty()).ok()?;
        let piped = fs::fstat(stdout()).is_ok_and(|stat| {
            matches!(FileType::from_raw_mode(stat.st_mode), FileType::Fifo | FileType::Socket)
        });
        Some(Self { device, lend_at_start: !piped && tcgetpgrp(stdin()) == Ok(getpgrp()) })
    }

    /// Whether our own group is in the foreground.
    pub(super) fn is_ours(&self) -> bool {
        tcgetpgrp(&self.device) == Ok(getpgrp())
    }

    /// Needs SIGTTOU blocked. It fails only on a terminal that was hung up.
    pub(crate) fn give_to(&self, group: Pid) {
        tcsetpgrp(&self.device, group).ok();
    }

    pub(crate) fn as_raw_fd(&self) -> RawFd {
        self.device.as_raw_fd()
    }
}
