//! A sleeping child in the process group of `stockade exec`. A signal does not say whether it was
//! sent to a process or to its group, so we ask whether this one has got it too.

use std::os::fd::AsRawFd;
use std::time::Duration;

use rustix::process::Pid;

use crate::channel::{Channel, Message};
use crate::error::Error;
use crate::signals::{self, Blocked};
use crate::{descriptors, process};

/// It cannot answer while SIGSTOP holds it.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct Witness {
    pid: Pid,
    channel: Channel,
}

impl Witness {
    pub(crate) fn start() -> Result<Self, Error> {
        let (channel, theirs) = Channel::pair()?;
        let _inherited = Blocked::all()?;
        let pid = process::fork(0, || {
            let mut done = descriptors::close_all_but([theirs.as_raw_fd()]);
            while done.is_ok()
                && let Ok(Some((Message::Signal(signal), _))) = theirs.receive()
            {
                done =
                    theirs.send(&Message::Signal(if signals::take(signal) { signal } else { 0 }));
            }
        })?;
        Ok(Self { pid, channel })
    }

    pub(super) fn has_got(&self, signal: i32) -> bool {
        let asked = self
            .channel
            .set_timeout(ANSWER_TIMEOUT)
            .and_then(|()| self.channel.send(&Message::Signal(signal)));
        matches!(asked.and_then(|()| self.channel.receive()), Ok(Some((Message::Signal(own), _))) if own == signal)
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        if signals::try_send(self.pid.as_raw_pid(), libc::SIGKILL) {
            process::wait(self.pid).ok();
        }
    }
}
