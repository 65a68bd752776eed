//! The socket between two of stockade's processes, such as the parent and init. It carries typed
//! messages, some with a descriptor. A command never has an end.

mod message;

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::sockopt::Timeout;
use rustix::net::{self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketFlags, SocketType};
use rustix::process::Pid;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::message::Message;
use self::message::{MAX_MESSAGE, PIECE};
use crate::error::{Error, Step, checked};

const MALFORMED: &str =
    "a message is malformed or too long; both sides must be the same release of stockade";

/// fcntl(2), missing from `libc`.
pub(crate) const F_SETSIG: libc::c_int = 10;

/// One end of a `SOCK_SEQPACKET` pair.
#[derive(Debug)]
pub(crate) struct Channel(pub(crate) OwnedFd);

impl Channel {
    /// The parent's end, then the other.
    pub(crate) fn pair() -> Result<(Self, Self), Error> {
        let (family, kind) = (AddressFamily::UNIX, SocketType::SEQPACKET);
        let (parent, other) = net::socketpair(family, kind, SocketFlags::CLOEXEC, None)
            .step("create a socket pair")?;
        net::sockopt::set_socket_passcred(&parent, true).step("ask for senders' pids")?;
        Ok((Self(parent), Self(other)))
    }

    pub(crate) fn send(&self, message: &Message) -> Result<(), Error> {
        let (bytes, descriptor) = message.encode();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if descriptor.is_some() {
            control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
        }
        let send =
            || net::sendmsg(&self.0, &[IoSlice::new(&bytes)], &mut control, SendFlags::NOSIGNAL);
        retry_on_intr(send).map(drop).step("reach the other process")
    }

    /// As `send`, to a process that may have ended. If it has, the next `receive` says why.
    pub(crate) fn send_if_alive(&self, message: &Message) -> Result<(), Error> {
        self.send(message).or_else(|error| match error.errno {
            Some(Errno::PIPE | Errno::CONNRESET | Errno::CONNREFUSED) => Ok(()),
            _ => Err(error),
        })
    }

    /// The next message and its sender, or `None` once the other end is closed.
    pub(crate) fn receive(&self) -> Result<Option<(Message, Option<Pid>)>, Error> {
        let mut bytes = [0; MAX_MESSAGE];
        let mut space =
            [MaybeUninit::uninit(); rustix::cmsg_space!(ScmCredentials(1), ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let size = loop {
            let parts = &mut [IoSliceMut::new(&mut bytes)];
            match net::recvmsg(
                &self.0,
                parts,
                &mut control,
                RecvFlags::CMSG_CLOEXEC | RecvFlags::TRUNC,
            ) {
                // A reset says that our own last message went unread; theirs are still there.
                Err(Errno::INTR | Errno::CONNRESET) => {}
                Err(Errno::AGAIN) => {
                    return Err(Error::setup(
                        "another process of the sandbox did not answer in time",
                    ));
                }
                received => break received.step("hear from the other process")?.bytes,
            }
        };
        let (mut sender, mut descriptor) = (None, None);
        for item in control.drain() {
            match item {
                RecvAncillaryMessage::ScmCredentials(credentials) => sender = Some(credentials.pid),
                RecvAncillaryMessage::ScmRights(mut rights) => descriptor = rights.next(),
                _ => {}
            }
        }
        if size == 0 {
            return Ok(None);
        }
        let message = bytes.get(..size).and_then(|bytes| Message::decode(bytes, descriptor));
        Ok(Some((message.ok_or_else(|| Error::setup(MALFORMED))?, sender)))
    }

    /// The descriptor that comes next.
    pub(crate) fn receive_descriptor(&self) -> Result<OwnedFd, Error> {
        match self.receive()? {
            Some((Message::Descriptor(descriptor), _)) => Ok(descriptor),
            other => Err(unexpected(other)),
        }
    }

    pub(crate) fn send_descriptor(&self, descriptor: impl AsFd) -> Result<(), Error> {
        let copy = descriptor.as_fd().try_clone_to_owned().step("copy a descriptor")?;
        self.send_if_alive(&Message::Descriptor(copy))
    }

    /// Sends init a request, and returns the descriptor that answers it. Another thread reads this
    /// channel, so the answer comes by a way of its own.
    pub(crate) fn ask(&self, request: impl FnOnce(Self) -> Message) -> Result<OwnedFd, Error> {
        let (ours, reply) = Self::pair()?;
        self.send(&request(reply))?;
        ours.receive_descriptor()
    }

    /// From now on, a send or a receive that has to wait this long fails.
    pub(crate) fn set_timeout(&self, timeout: Duration) -> Result<(), Error> {
        [Timeout::Recv, Timeout::Send]
            .into_iter()
            .try_for_each(|kind| net::sockopt::set_socket_timeout(&self.0, kind, Some(timeout)))
            .step("set a socket's timeout")
    }

    /// As `send_if_alive`. It waits for the other end to read a large value.
    pub(crate) fn send_value(&self, value: &impl Serialize) -> Result<(), Error> {
        let mut pieces = Pieces { channel: self, last: Vec::new(), outcome: Ok(()) };
        postcard::to_io(value, &mut pieces).map_err(io::Error::other).step("encode the plan")?;
        pieces.outcome.and_then(|()| self.send_if_alive(&Message::Piece(pieces.last)))
    }

    pub(crate) fn receive_value<T: DeserializeOwned>(&self) -> Result<T, Error> {
        self.receive_value_within(usize::MAX)
    }

    pub(crate) fn receive_value_within<T: DeserializeOwned>(
        &self,
        limit: usize,
    ) -> Result<T, Error> {
        let mut bytes = Vec::new();
        loop {
            let piece = match self.receive()? {
                Some((Message::Piece(piece), _)) => piece,
                other => return Err(unexpected(other)),
            };
            bytes.extend(&piece);
            if bytes.len() > limit {
                return Err(Error::setup(format!("a request is over its limit of {limit} bytes")));
            }
            if piece.len() < PIECE {
                return match postcard::take_from_bytes(&bytes) {
                    Ok((value, [])) => Ok(value),
                    _ => Err(Error::setup(MALFORMED)),
                };
            }
        }
    }

    pub(crate) fn expect_go(&self) -> Result<(), Error> {
        match self.receive()? {
            Some((Message::Go, _)) => Ok(()),
            other => Err(unexpected(other)),
        }
    }

    pub(crate) fn has_message(&self) -> bool {
        net::recv(&self.0, &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT).is_ok()
    }

    pub(crate) fn is_hung_up(&self) -> bool {
        poll(&mut [PollFd::new(self, PollFlags::empty())], Some(&Timespec::default())) == Ok(1)
    }

    /// Both ends then read as closed, once the messages that are left have been read.
    pub(crate) fn hang_up(&self) {
        net::shutdown(&self.0, net::Shutdown::Both).ok();
    }

    /// While this is on, a message wakes us with SIGCONT. Init could not send that itself: we are
    /// outside its PID namespace.
    pub(crate) fn wake_on_message(&self, on: bool) {
        let us = rustix::process::getpid().as_raw_pid();
        let flags = if on { libc::O_ASYNC } else { 0 };
        for (command, argument) in
            [(libc::F_SETOWN, us), (F_SETSIG, libc::SIGCONT), (libc::F_SETFL, flags)]
        {
            // SAFETY: each of these commands takes a number.
            if checked(unsafe { libc::fcntl(self.as_raw_fd(), command, argument) }).is_err() {
                return;
            }
        }
    }
}

/// The error for what came in place of the message that was expected.
pub(crate) fn unexpected(received: Option<(Message, Option<Pid>)>) -> Error {
    match received {
        Some((Message::Failed(error), _)) => error,
        Some(_) => Error::setup(MALFORMED),
        None => Error::setup("a process of the launch was killed"),
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl AsRawFd for Channel {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

/// Sends each piece of a value as soon as it is full, so that the other end reads meanwhile.
struct Pieces<'a> {
    channel: &'a Channel,
    last: Vec<u8>,
    /// Kept here, since the encoder would drop the cause.
    outcome: Result<(), Error>,
}

impl io::Write for Pieces<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let size = bytes.len().min(PIECE - self.last.len());
        self.last.extend(&bytes[..size]);
        if self.last.len() == PIECE {
            let piece = Message::Piece(std::mem::take(&mut self.last));
            if self.outcome.is_ok() {
                self.outcome = self.channel.send_if_alive(&piece);
            }
        }
        Ok(size)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Fault;

    #[test]
    fn a_failure_keeps_its_errno_and_a_descriptor_crosses() {
        let ((ours, theirs), (near, far)) = (Channel::pair().unwrap(), Channel::pair().unwrap());
        theirs.send(&Message::OpenSocket { is_ipv6: true, reply: far }).unwrap();
        let Some((Message::OpenSocket { is_ipv6: true, reply }, Some(_))) = ours.receive().unwrap()
        else {
            panic!("another message came")
        };
        reply.send(&Message::Failed(Error::of("try", &Errno::AGAIN.into()))).unwrap();
        let error = near.expect_go().unwrap_err();
        assert_eq!((error.fault, error.errno), (Fault::Setup, Some(Errno::AGAIN)));
        assert!(error.message.starts_with("cannot try: "));
    }
}
