//! The processes that wait for the command, so that it behaves as if the caller had started it.

mod alarm;
mod copies;
mod init;
mod keyboard;
mod parent;
mod sentinel;
mod streams;
mod terminal;
mod wakeup;

pub(crate) use init::Init;
pub use parent::Running;
pub use streams::Filter;
pub(crate) use streams::Streams;
pub(crate) use terminal::{Terminal, TerminalOwnership};
