//! The caller's terminal, which the command's process group borrows.

use std::mem;
use std::ops::RangeInclusive;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, getpgrp, test_kill_process_group};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

use super::keyboard::Keyboard;
use super::streams::Streams;

/// The major device numbers of the terminals in `/dev/pts`.
const PSEUDO_TERMINALS: RangeInclusive<u32> = 136..=143;

/// Makes stdin the controlling terminal, as a shell would, if it is a pseudo-terminal that no
/// session has, and this process leads a session that has none. The kernel checks both.
pub fn adopt_terminal() {
    if fs::fstat(stdin()).is_ok_and(|stat| PSEUDO_TERMINALS.contains(&fs::major(stat.st_rdev))) {
        rustix::process::ioctl_tiocsctty(stdin()).ok();
    }
}

pub(crate) struct Terminal(pub(crate) OwnedFd);

impl Terminal {
    /// The controlling terminal, if there is one.
    pub(crate) fn find() -> Option<Self> {
        fs::open("/dev/tty", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty()).ok().map(Self)
    }

    /// Whether our own group is in the foreground.
    fn is_ours(&self) -> bool {
        tcgetpgrp(&self.0) == Ok(getpgrp())
    }

    /// Needs SIGTTOU blocked. It fails only on a terminal that was hung up.
    pub(crate) fn give_to(&self, group: Pid) {
        tcsetpgrp(&self.0, group).ok();
    }
}

/// The parent's record of who holds the terminal. A command with a terminal of its own is lent
/// the keyboard instead.
pub(crate) struct TerminalOwnership {
    terminal: Option<Terminal>,
    keyboard: Option<Arc<Keyboard>>,
    /// Whether the command should have it whenever our job is in the foreground.
    pub(super) wanted: bool,
    lent: bool,
}

impl TerminalOwnership {
    pub(crate) fn new(streams: Option<&Streams>) -> Self {
        Self::with_keyboard(streams.and_then(|streams| streams.keyboard.clone()))
    }

    pub(crate) fn with_keyboard(keyboard: Option<Arc<Keyboard>>) -> Self {
        Self { terminal: Terminal::find(), keyboard, wanted: false, lent: false }
    }

    /// Whether the command should hold the terminal from its start. In a pipeline the terminal may
    /// be a pager's, so there it is lent only when the command uses it.
    pub(crate) fn starts_with_command(&self) -> bool {
        let is_piped = || {
            fs::fstat(stdout()).is_ok_and(|stat| {
                matches!(FileType::from_raw_mode(stat.st_mode), FileType::Fifo | FileType::Socket)
            })
        };
        self.is_by_keyboard()
            || self.has_terminal() && !is_piped() && tcgetpgrp(stdin()) == Ok(getpgrp())
    }

    pub(crate) fn note_taken(&mut self) {
        (self.wanted, self.lent) = (true, true);
    }

    pub(crate) fn has_terminal(&self) -> bool {
        self.terminal.is_some()
    }

    pub(super) fn can_lend(&self) -> bool {
        match &self.keyboard {
            Some(keyboard) => keyboard.is_foreground(),
            None => self.terminal.as_ref().is_some_and(Terminal::is_ours),
        }
    }

    pub(super) fn is_lent(&self) -> bool {
        self.lent
    }

    pub(crate) fn is_by_keyboard(&self) -> bool {
        self.keyboard.is_some()
    }

    pub(super) fn lend(&mut self, group: Pid) {
        if self.wanted && self.can_lend() {
            self.lent = true;
            match (&self.keyboard, &self.terminal) {
                (Some(keyboard), _) => _ = keyboard.start(),
                (None, terminal) => terminal.iter().for_each(|terminal| terminal.give_to(group)),
            }
        }
    }

    pub(super) fn take_back(&mut self) {
        match (&self.keyboard, &self.terminal, mem::take(&mut self.lent)) {
            (Some(keyboard), ..) => keyboard.release(false),
            (None, Some(terminal), true) => terminal.give_to(getpgrp()),
            _ => {}
        }
    }

    /// As `take_back`, once all inside has ended. If our caller has died meanwhile, its shell has
    /// taken the terminal for another job, which keeps it.
    pub(super) fn reclaim(&mut self, command: Pid) {
        let holder = self.terminal.as_ref().and_then(|terminal| tcgetpgrp(&terminal.0).ok());
        let is_ours = holder.is_some_and(|group| {
            group == command || test_kill_process_group(group) == Err(Errno::SRCH)
        });
        self.lent &= is_ours;
        self.take_back();
    }
}

impl Drop for TerminalOwnership {
    fn drop(&mut self) {
        self.keyboard.iter().for_each(|keyboard| keyboard.release(true));
    }
}
