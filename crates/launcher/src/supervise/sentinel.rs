//! A sleeping member of the command's process group. It makes up for that group not being the
//! caller's: it reports a Ctrl-C, so that a calling script stops too, and it takes the group down
//! if init is killed where no PID namespace would.

use std::os::fd::AsRawFd;

use rustix::process::{Pid, WaitOptions, getpid, getppid, setpgid, waitpid};

use crate::channel::{Channel, Message};
use crate::error::{Error, Step, checked};
use crate::signals::{self, SignalQueue};
use crate::{descriptors, privileges, process};

/// The last signal, so that it is read after any other that is pending.
const FINISH: libc::c_int = 64;

pub(crate) struct Sentinel(Pid);

impl Sentinel {
    /// Called by the command's parent, before the command may start. Unless it `ends_group`, it
    /// only reports.
    pub(crate) fn start(channel: &Channel, group: Pid, ends_group: bool) -> Result<Self, Error> {
        let init = Some(getpid());
        let sentinel = process::fork_again(0, || {
            if watch(init, channel).is_some() && ends_group {
                signals::send(-group.as_raw_pid(), libc::SIGKILL);
            }
        })?;
        setpgid(Some(sentinel), Some(group)).step("join the command's process group")?;
        Ok(Self(sentinel))
    }

    pub(super) fn pid(&self) -> Pid {
        self.0
    }

    /// Lets it report what it has heard.
    pub(crate) fn finish(&self) {
        let send = |signal| signals::try_send(self.0.as_raw_pid(), signal);
        if send(FINISH) && send(libc::SIGCONT) {
            waitpid(Some(self.0), WaitOptions::UNTRACED).ok();
        }
    }
}

fn watch(init: Option<Pid>, channel: &Channel) -> Option<()> {
    // SAFETY: this option takes a number.
    checked(unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, FINISH) }).ok()?;
    descriptors::close_all_but([channel.as_raw_fd()]).ok()?;
    privileges::drop_all().ok()?;
    let queue =
        SignalQueue::new(Some(&[libc::SIGINT, libc::SIGQUIT, libc::SIGWINCH, FINISH])).ok()?;
    while getppid() == init {
        let info = queue.next().ok()?;
        if info.signal == FINISH {
            break;
        }
        if info.is_from_terminal() {
            channel.send(&Message::Typed(info.signal)).ok();
        }
    }
    Some(())
}
