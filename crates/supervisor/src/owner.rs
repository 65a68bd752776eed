//! The process of `--owner`, with which a sandbox ends.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::thread;

use anyhow::{Context, Result};
use launcher::GRACE;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open, pidfd_send_signal};

use crate::events::Reporter;
use crate::refusal::Kind;

/// A pidfd, which is readable once the process has exited.
pub struct Owner(OwnedFd);

impl Owner {
    /// The process must be running.
    pub fn open(pid: i32) -> Result<Self> {
        let pidfd = Pid::from_raw(pid).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
        pidfd.map(Self).with_context(|| {
            Kind::Usage.because(format!(
                "cannot use --owner {pid}: there is no such process; name a running one"
            ))
        })
    }

    /// For `run`, whose sandbox ends with its `command`. stockade stays to check the workspace.
    pub(crate) fn end_command_with_it(self, command: u32, reporter: &Reporter) {
        let Some(pid) = Pid::from_raw(command.cast_signed()) else { return };
        let start_watch = || -> io::Result<()> {
            let command = match pidfd_open(pid, PidfdFlags::empty()) {
                Err(Errno::SRCH) => return Ok(()),
                command => command?,
            };
            let watch = move || {
                retry_on_intr(|| poll(&mut [PollFd::new(&self, PollFlags::IN)], None)).ok();
                launcher::ask_command_to_end();
                thread::sleep(GRACE);
                pidfd_send_signal(command, Signal::KILL).ok();
            };
            thread::Builder::new().spawn(watch).map(drop)
        };
        if let Err(cause) = start_watch() {
            reporter
                .notice(&format!("ending the command, since --owner cannot be watched: {cause}"));
            kill_process(pid, Signal::KILL).ok();
        }
    }
}

impl AsFd for Owner {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
