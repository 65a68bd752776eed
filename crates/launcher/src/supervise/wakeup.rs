//! What the parent and init sleep on.

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::channel::Channel;
use crate::error::{Error, Step};
use crate::signals::SignalQueue;

/// Most urgent first.
pub(super) enum Wakeup {
    Message,
    Signal,
    Timeout,
}

pub(super) fn sleep(
    channel: &Channel,
    signals: &SignalQueue,
    timeout: Option<Timespec>,
) -> Result<Wakeup, Error> {
    let mut both = [PollFd::new(channel, PollFlags::IN), PollFd::new(signals, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut both, timeout.as_ref())).step("wait")?;
    Ok(match both.map(|one| !one.revents().is_empty()) {
        [true, _] => Wakeup::Message,
        [_, true] => Wakeup::Signal,
        _ => Wakeup::Timeout,
    })
}
