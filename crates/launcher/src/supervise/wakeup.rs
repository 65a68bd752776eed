//! What the processes that wait for a command sleep on.

use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};

use crate::channel::Channel;
use crate::error::{Error, Step};
use crate::signals::SignalQueue;

/// Most urgent first.
pub(crate) enum Wakeup {
    Message,
    Signal,
    /// One of the other descriptors is ready.
    Other,
    Timeout,
}

pub(crate) fn sleep<'a>(
    channel: &'a Channel,
    signals: &'a SignalQueue,
    others: impl IntoIterator<Item = PollFd<'a>>,
    timeout: Option<Duration>,
) -> Result<Wakeup, Error> {
    let mut all = vec![PollFd::new(channel, PollFlags::IN), PollFd::new(signals, PollFlags::IN)];
    all.extend(others);
    Ok(match first_ready(&mut all, timeout)? {
        Some(0) => Wakeup::Message,
        Some(1) => Wakeup::Signal,
        Some(_) => Wakeup::Other,
        None => Wakeup::Timeout,
    })
}

/// Sleeps until one of `all` is ready, and returns its place.
pub(crate) fn first_ready(
    all: &mut [PollFd<'_>],
    timeout: Option<Duration>,
) -> Result<Option<usize>, Error> {
    let timeout = timeout.and_then(|timeout| timeout.try_into().ok());
    rustix::io::retry_on_intr(|| poll(all, timeout.as_ref())).step("wait")?;
    Ok(all.iter().position(|one| !one.revents().is_empty()))
}
