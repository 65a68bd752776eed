//! A sleeping member of the command's process group. It makes up for that group not being the
//! caller's: it reports a Ctrl-C, so that a calling script stops too, and it takes the group down
//! if init is killed where no PID namespace would.

use std::os::fd::AsRawFd;

use rustix::process::{Pid, WaitOptions, getpid, getppid, setpgid, waitpid};

use super::{Channel, Message};
use crate::error::{Error, Step, checked};
use crate::signals::{self, Inbox};
use crate::{descriptors, privileges, process};

/// The last signal, so that it is read after any other that is pending.
const FINISH: libc::c_int = 64;

pub(super) struct Sentinel(Pid);

impl Sentinel {
    pub(super) fn start(group: Pid, channel: &Channel) -> Result<Self, Error> {
        let init = getpid();
        let pid = process::fork_again(0, || _ = watch(init, group, channel))?;
        setpgid(Some(pid), Some(group)).step("join the command's process group")?;
        Ok(Self(pid))
    }

    /// Lets it report what it has heard.
    pub(super) fn finish(&self) {
        signals::send(self.0.as_raw_pid(), FINISH);
        signals::send(self.0.as_raw_pid(), libc::SIGCONT);
        waitpid(Some(self.0), WaitOptions::UNTRACED).ok();
    }
}

fn watch(init: Pid, group: Pid, channel: &Channel) -> Option<()> {
    // SAFETY: this option takes a number.
    checked(unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, FINISH) }).ok()?;
    descriptors::close_all_but([channel.as_raw_fd()]).ok()?;
    privileges::drop_all().ok()?;
    let inbox = Inbox::new(Some(&[libc::SIGINT, libc::SIGQUIT, libc::SIGWINCH, FINISH])).ok()?;
    while getppid() == Some(init) {
        let arrival = inbox.next().ok()?;
        if arrival.signal == FINISH {
            break;
        }
        if arrival.is_from_terminal() {
            channel.send(&Message::Typed(arrival.signal)).ok();
        }
    }
    signals::send(-group.as_raw_pid(), libc::SIGKILL);
    Some(())
}
