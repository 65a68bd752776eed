//! The processes that wait for the command, so that it behaves as if the caller had started it.

mod alarm;
mod copies;
mod init;
mod job_control;
mod keyboard;
mod parent;
mod sentinel;
mod streams;
mod terminal;
pub(crate) mod wakeup;
mod witness;

pub(crate) use copies::{Added, Arrivals};
pub(crate) use init::Init;
pub(crate) use job_control::JobControl;
pub(crate) use keyboard::Keyboard;
pub use parent::Running;
pub(crate) use sentinel::Sentinel;
pub use streams::Filter;
pub(crate) use streams::{Streams, TerminalPair};
pub use terminal::adopt_terminal;
pub(crate) use terminal::{Terminal, TerminalOwnership};
pub(crate) use witness::Witness;
