//! Typed messages between the parent and the processes inside. The command never has an end.

use std::io::IoSliceMut;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage};
use rustix::net::{RecvFlags, SendFlags};
use rustix::process::Pid;

use crate::descriptors;
use crate::error::{Error, Fault, Step, checked};

const MAX_MESSAGE: usize = 8192;

/// fcntl(2), missing from `libc`.
const F_SETSIG: libc::c_int = 10;

#[derive(Debug)]
pub(crate) enum Message {
    /// To a process that waits: what it waits for is done.
    Go,
    /// To init: pass this signal on.
    Signal(i32),
    /// From the command, just before its exec. The kernel adds its pid.
    Ready,
    /// From the command: its group has taken the terminal.
    Borrowed,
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

pub(crate) struct Channel(OwnedFd);

impl Channel {
    /// The parent's end, then the other.
    pub(crate) fn pair() -> Result<(Self, Self), Error> {
        let (parent, other) = descriptors::socket_pair()?;
        net::sockopt::set_socket_passcred(&parent, true).step("ask for senders' pids")?;
        Ok((Self(parent), Self(other)))
    }

    pub(crate) fn send(&self, message: &Message) -> Result<(), Error> {
        let (tag, number, text): (u8, i32, &str) = match message {
            Message::Go => (0, 0, ""),
            Message::Signal(signal) => (1, *signal, ""),
            Message::Ready => (2, 0, ""),
            Message::Failed(error) => (3, error.fault as i32, &error.message),
            Message::Started => (4, 0, ""),
            Message::Stopped(signal) => (5, *signal, ""),
            Message::Continued => (6, 0, ""),
            Message::Typed(signal) => (7, *signal, ""),
            Message::Exited(status) => (8, *status, ""),
            Message::Borrowed => (9, 0, ""),
        };
        let mut bytes = [&[tag][..], &number.to_ne_bytes(), text.as_bytes()].concat();
        bytes.truncate(MAX_MESSAGE);
        retry_on_intr(|| net::send(&self.0, &bytes, SendFlags::NOSIGNAL))
            .map(drop)
            .step("reach the other process")
    }

    /// The next message and its sender, or `None` once the other end is closed.
    pub(crate) fn receive(&self) -> Result<Option<(Message, Option<Pid>)>, Error> {
        let mut bytes = [0; MAX_MESSAGE];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmCredentials(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let size = loop {
            match net::recvmsg(
                &self.0,
                &mut [IoSliceMut::new(&mut bytes)],
                &mut control,
                RecvFlags::empty(),
            ) {
                // A reset says that our own last message went unread; theirs are still there.
                Err(Errno::INTR | Errno::CONNRESET) => {}
                received => break received.step("hear from the other process")?.bytes,
            }
        };
        let Some((&[tag, number @ ..], text)) = bytes[..size].split_first_chunk::<5>() else {
            return Ok(None);
        };
        let number = i32::from_ne_bytes(number);
        let message = match tag {
            0 => Message::Go,
            1 => Message::Signal(number),
            2 => Message::Ready,
            4 => Message::Started,
            5 => Message::Stopped(number),
            6 => Message::Continued,
            7 => Message::Typed(number),
            8 => Message::Exited(number),
            9 => Message::Borrowed,
            _ => {
                let fault = [Fault::NotExecutable, Fault::NotFound]
                    .into_iter()
                    .find(|own| *own as i32 == number);
                Message::Failed(Error {
                    fault: fault.unwrap_or(Fault::Setup),
                    message: String::from_utf8_lossy(text).into(),
                })
            }
        };
        let sender = control.drain().find_map(|item| match item {
            RecvAncillaryMessage::ScmCredentials(credentials) => Some(credentials.pid),
            _ => None,
        });
        Ok(Some((message, sender)))
    }

    pub(crate) fn expect_go(&self) -> Result<(), Error> {
        match self.receive()? {
            Some((Message::Go, _)) => Ok(()),
            Some((Message::Failed(error), _)) => Err(error),
            _ => Err(Error::setup("a process of the launch was killed")),
        }
    }

    pub(super) fn has_message(&self) -> bool {
        net::recv(&self.0, &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT).is_ok()
    }

    /// While this is on, a message wakes us with SIGCONT. Init could not: it cannot name us.
    pub(super) fn wake_on_message(&self, on: bool) {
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
