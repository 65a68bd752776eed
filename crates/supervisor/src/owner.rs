//! The process of `--owner`, with which a sandbox ends.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::thread;

use anyhow::{Context, Result};
use launcher::GRACE;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, PidfdFlags, Signal, getpid, kill_process, pidfd_open};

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

    /// For `run`, which takes the sandbox along when it is killed.
    pub(crate) fn end_this_process_with_it(self, reporter: &Reporter) {
        let watch = move || {
            retry_on_intr(|| poll(&mut [PollFd::new(&self, PollFlags::IN)], None)).ok();
            launcher::ask_command_to_end();
            thread::sleep(GRACE);
            kill_process(getpid(), Signal::KILL).ok();
        };
        if let Err(cause) = thread::Builder::new().spawn(watch) {
            reporter.notice(&format!("ending the sandbox, which cannot start a thread: {cause}"));
            kill_process(getpid(), Signal::KILL).ok();
        }
    }
}

impl AsFd for Owner {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
