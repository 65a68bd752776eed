//! The socket between a client and a sandbox's parent. The client asks with values; the parent
//! answers with notes, and last with an exit status.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::channel::{Channel, Message};
use crate::error::Error;
use crate::process::Usage;

/// One end of a connected `SOCK_SEQPACKET` socket.
pub struct Connection(pub(super) Arc<Channel>);

impl From<OwnedFd> for Connection {
    fn from(socket: OwnedFd) -> Self {
        Self(Arc::new(Channel(socket)))
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Connection {
    /// From now on, a send or a receive that has to wait this long fails.
    pub fn set_timeout(&self, timeout: Duration) -> Result<(), Error> {
        self.0.set_timeout(timeout)
    }

    /// It is no error that the other side has stopped reading: its answer says why.
    pub fn send(&self, value: &impl Serialize) -> Result<(), Error> {
        self.0.send_value(value)
    }

    /// A value of at most `limit` bytes.
    pub fn receive<T: DeserializeOwned>(&self, limit: usize) -> Result<T, Error> {
        self.0.receive_value_within(limit)
    }

    /// As `send`.
    pub fn send_file(&self, file: impl AsFd) -> Result<(), Error> {
        self.0.send_descriptor(file)
    }

    /// What `send_file` sent.
    pub fn receive_file(&self) -> Result<File, Error> {
        self.0.receive_descriptor().map(File::from)
    }

    /// The parent's last words. They fail only if the client is gone.
    pub fn answer(&self, notes: &[impl Serialize], status: ExitStatus) -> Result<(), Error> {
        for note in notes {
            self.0.send(&Message::Note).and_then(|()| self.0.send_value(note))?;
        }
        self.0.send(&Message::Exited(status.into_raw(), Usage::default()))
    }

    /// The client's side of `answer`. `None` if the parent has ended without one.
    pub fn wait<N: DeserializeOwned>(
        &self,
        mut on_note: impl FnMut(N),
    ) -> Result<Option<ExitStatus>, Error> {
        loop {
            match self.next(&mut on_note)? {
                Next::Message(_) => {}
                Next::End(status) => return Ok(status),
            }
        }
    }

    pub(super) fn next<N: DeserializeOwned>(
        &self,
        on_note: &mut impl FnMut(N),
    ) -> Result<Next, Error> {
        loop {
            return Ok(match self.0.receive()? {
                Some((Message::Note, _)) => {
                    on_note(self.0.receive_value()?);
                    continue;
                }
                Some((Message::Exited(status, _), _)) => {
                    Next::End(Some(ExitStatus::from_raw(status)))
                }
                Some((message, _)) => Next::Message(message),
                None => Next::End(None),
            });
        }
    }
}

/// What a client hears, other than notes.
pub(super) enum Next {
    Message(Message),
    End(Option<ExitStatus>),
}
