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
pub use parent::Running;
pub use streams::Filter;
pub(crate) use streams::Streams;
pub(crate) use terminal::Terminal;

use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, poll};

use crate::error::{Error, Step};

/// Sleeps until there is a message or a signal. Returns whether it is a message.
fn await_either(channel: &Channel, signals: impl AsFd) -> Result<bool, Error> {
    let mut both = [PollFd::new(channel, PollFlags::IN), PollFd::new(&signals, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut both, None)).step("wait")?;
    Ok(!both[0].revents().is_empty())
}
