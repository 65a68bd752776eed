//! The one socket between the parent and the processes inside. It carries typed messages, some
//! with a descriptor. The command never has an end.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketFlags, SocketType};
use rustix::process::Pid;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Fault, Step, checked};

const MAX_MESSAGE: usize = 8192;

/// What fits after a message's tag and number.
const PIECE: usize = MAX_MESSAGE - 5;

/// fcntl(2), missing from `libc`.
pub(crate) const F_SETSIG: libc::c_int = 10;

#[derive(Debug)]
pub(crate) enum Message {
    /// To a process that waits: what it waits for is done.
    Go,
    /// A piece of a value. The last is shorter than the others.
    Piece(Vec<u8>),
    /// To init: pass this signal on.
    Signal(i32),
    /// To init: make a TCP socket inside, and send it over `reply`.
    OpenSocket {
        is_ipv6: bool,
        reply: Channel,
    },
    /// From init: a socket of the sandbox's network namespace.
    Socket(OwnedFd),
    /// From init: the host has replaced the guarded file with this number.
    WantCopy(i32),
    /// To init: a memfd with what to show of that file, if anything.
    Copy(Option<OwnedFd>),
    /// From the command, just before its exec. The kernel adds its pid.
    Ready,
    /// From the command: its process group has become the terminal's foreground.
    TookTerminal,
    /// Before `Started`, why the command did not run. After it, why init killed the command.
    Failed(Error),
    /// The exec is over, and nothing failed unless that was said.
    Started,
    Stopped(i32),
    Continued,
    /// The terminal sent this signal to the command's group.
    Typed(i32),
    /// With the command's wait status.
    Exited(i32),
}

/// One end of a `SOCK_SEQPACKET` pair.
#[derive(Debug)]
pub(crate) struct Channel(OwnedFd);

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
        let (tag, number, descriptor) = match message {
            Message::Go => (0, 0, None),
            Message::Signal(signal) => (1, *signal, None),
            Message::OpenSocket { is_ipv6, reply } => (2, (*is_ipv6).into(), Some(reply.as_fd())),
            Message::Socket(socket) => (3, 0, Some(socket.as_fd())),
            Message::WantCopy(index) => (4, *index, None),
            Message::Copy(file) => (5, 0, file.as_ref().map(AsFd::as_fd)),
            Message::Ready => (6, 0, None),
            Message::TookTerminal => (7, 0, None),
            Message::Started => (8, 0, None),
            Message::Stopped(signal) => (9, *signal, None),
            Message::Continued => (10, 0, None),
            Message::Typed(signal) => (11, *signal, None),
            Message::Exited(status) => (12, *status, None),
            Message::Piece(_) => (13, 0, None),
            Message::Failed(error) => {
                (error.fault as u8, error.errno.map_or(0, Errno::raw_os_error), None)
            }
        };
        let text = match message {
            Message::Failed(error) => error.message.as_bytes(),
            Message::Piece(bytes) => bytes,
            _ => &[],
        };
        let mut bytes = [&[tag][..], &number.to_ne_bytes(), text].concat();
        bytes.truncate(MAX_MESSAGE);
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
            match net::recvmsg(&self.0, parts, &mut control, RecvFlags::CMSG_CLOEXEC) {
                // A reset says that our own last message went unread; theirs are still there.
                Err(Errno::INTR | Errno::CONNRESET) => {}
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
        let Some((&[tag, number @ ..], text)) = bytes[..size].split_first_chunk::<5>() else {
            return Ok(None);
        };
        let number = i32::from_ne_bytes(number);
        let message = match (tag, descriptor) {
            (0, _) => Message::Go,
            (1, _) => Message::Signal(number),
            (2, Some(reply)) => Message::OpenSocket { is_ipv6: number != 0, reply: Self(reply) },
            (3, Some(socket)) => Message::Socket(socket),
            // The kernel drops a descriptor that the receiver has no room for.
            (2 | 3, None) => Message::Failed(Error::of("receive a socket", &Errno::MFILE.into())),
            (4, _) => Message::WantCopy(number),
            (5, file) => Message::Copy(file),
            (6, _) => Message::Ready,
            (7, _) => Message::TookTerminal,
            (8, _) => Message::Started,
            (9, _) => Message::Stopped(number),
            (10, _) => Message::Continued,
            (11, _) => Message::Typed(number),
            (12, _) => Message::Exited(number),
            (13, _) => Message::Piece(text.into()),
            _ => {
                let faults = [Fault::NotExecutable, Fault::NotFound];
                Message::Failed(Error {
                    fault: faults.into_iter().find(|own| *own as u8 == tag).unwrap_or(Fault::Setup),
                    errno: (number != 0).then(|| Errno::from_raw_os_error(number)),
                    message: String::from_utf8_lossy(text).into(),
                })
            }
        };
        Ok(Some((message, sender)))
    }

    /// As `send_if_alive`. It waits for the other end to read a large value.
    pub(crate) fn send_value(&self, value: &impl Serialize) -> Result<(), Error> {
        let bytes = postcard::to_stdvec(value).map_err(io::Error::other).step("encode the plan")?;
        let pieces = bytes.chunks_exact(PIECE);
        let last = pieces.remainder();
        pieces.chain([last]).try_for_each(|piece| self.send_if_alive(&Message::Piece(piece.into())))
    }

    pub(crate) fn receive_value<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let mut bytes = Vec::new();
        while let Some((Message::Piece(piece), _)) = self.receive()? {
            bytes.extend(&piece);
            if piece.len() < PIECE {
                return postcard::from_bytes(&bytes)
                    .map_err(io::Error::other)
                    .step("decode the plan");
            }
        }
        Err(Error::setup("a process of the launch was killed"))
    }

    pub(crate) fn expect_go(&self) -> Result<(), Error> {
        match self.receive()? {
            Some((Message::Go, _)) => Ok(()),
            Some((Message::Failed(error), _)) => Err(error),
            _ => Err(Error::setup("a process of the launch was killed")),
        }
    }

    pub(crate) fn has_message(&self) -> bool {
        net::recv(&self.0, &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT).is_ok()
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

#[cfg(test)]
mod tests {
    use super::*;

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
