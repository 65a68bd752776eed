//! The processes that wait for the command, so that it behaves as if the caller had started it.

mod channel;
mod client;
mod init;
mod keyboard;
mod parent;
mod sentinel;
mod streams;
mod terminal;

pub(crate) use channel::{Channel, Message};
pub use client::run_filtered;
pub(crate) use init::Init;
pub(crate) use parent::Kept;
pub use parent::Running;
pub use streams::Filter;
pub(crate) use streams::Streams;
pub(crate) use terminal::{Loan, Terminal};

use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::dock::Dock;
use crate::error::{Error, Step};
use crate::signals::Inbox;

/// What a waiting process has to attend to, most urgent first.
enum Event {
    Message,
    Signal,
    /// The gateway wants a socket.
    Dock,
    Timeout,
}

/// Sleeps until there is one.
fn await_event(
    channel: &Channel,
    signals: &Inbox,
    dock: Option<&Dock>,
    timeout: Option<Timespec>,
) -> Result<Event, Error> {
    let sources = [channel.as_fd(), signals.as_fd()].into_iter().chain(dock.map(AsFd::as_fd));
    let mut all: Vec<PollFd<'_>> =
        sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    rustix::io::retry_on_intr(|| poll(&mut all, timeout.as_ref())).step("wait")?;
    Ok(match all.iter().position(|one| !one.revents().is_empty()) {
        Some(0) => Event::Message,
        Some(1) => Event::Signal,
        Some(_) => Event::Dock,
        None => Event::Timeout,
    })
}
