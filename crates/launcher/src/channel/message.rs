//! The messages of a [`Channel`]. Each is one packet: a tag, a number, and for some, more bytes.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use policy::Limit;
use rustix::io::Errno;
use rustix::process::Pid;

use super::Channel;
use crate::error::{Error, Fault};
use crate::process::Usage;

pub(super) const MAX_MESSAGE: usize = 8192;

/// What fits after the tag and the number.
pub(super) const PIECE: usize = MAX_MESSAGE - 5;

/// Where one goes to or comes from init, a later command's session leader stands in its place.
#[derive(Debug)]
pub(crate) enum Message {
    /// To a process that waits: what it waits for is done.
    Go,
    /// A piece of a value. The last is shorter than the others.
    Piece(Vec<u8>),
    /// Whatever the receiver expects at this point.
    Descriptor(OwnedFd),
    /// The same for a process, by its id in the PID namespace of both sides.
    Process(Pid),
    /// To init: pass this signal on.
    Signal(i32),
    /// The same, to the command's whole process group.
    GroupSignal(i32),
    /// To init: ask everything inside to end, and then make it.
    End,
    /// To init: make a TCP socket inside, and send it over `reply`.
    OpenSocket {
        is_ipv6: bool,
        reply: Channel,
    },
    /// To init: the same for the master of a new terminal.
    OpenTerminal(Channel),
    /// To init: the same for its user namespace.
    OpenNamespace(Channel),
    /// To init: an addition and its staged mounts come over this, and then it is answered.
    Graft(Channel),
    /// From init: it has made one, and numbers its guarded files after the others.
    Grafted,
    /// From init: the listener on which the command reaches the parent.
    InnerSocket(OwnedFd),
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
    /// From init: it has acted on this limit.
    Reached(Limit),
    /// To a client: a value follows.
    Note,
    /// With the command's wait status.
    Exited(i32, Usage),
}

impl Message {
    pub(super) fn encode(&self) -> (Vec<u8>, Option<BorrowedFd<'_>>) {
        let (tag, number, descriptor) = match self {
            Self::Go => (0, 0, None),
            Self::Signal(signal) => (1, *signal, None),
            Self::OpenSocket { is_ipv6, reply } => (2, (*is_ipv6).into(), Some(reply.as_fd())),
            Self::Descriptor(descriptor) => (3, 0, Some(descriptor.as_fd())),
            Self::OpenTerminal(reply) => (4, 0, Some(reply.as_fd())),
            Self::Copy(file) => (5, 0, file.as_ref().map(AsFd::as_fd)),
            Self::Ready => (6, 0, None),
            Self::TookTerminal => (7, 0, None),
            Self::Started => (8, 0, None),
            Self::Stopped(signal) => (9, *signal, None),
            Self::Continued => (10, 0, None),
            Self::Typed(signal) => (11, *signal, None),
            Self::Exited(status, _) => (12, *status, None),
            Self::Piece(_) => (13, 0, None),
            Self::WantCopy(index) => (14, *index, None),
            Self::Process(pid) => (15, pid.as_raw_pid(), None),
            Self::GroupSignal(signal) => (16, *signal, None),
            Self::End => (17, 0, None),
            Self::Reached(_) => (18, 0, None),
            Self::Note => (19, 0, None),
            Self::OpenNamespace(reply) => (20, 0, Some(reply.as_fd())),
            Self::Graft(reply) => (21, 0, Some(reply.as_fd())),
            Self::InnerSocket(listener) => (22, 0, Some(listener.as_fd())),
            Self::Grafted => (23, 0, None),
            Self::Failed(error) => {
                (error.fault as u8, error.errno.map_or(0, Errno::raw_os_error), None)
            }
        };
        let rest = match self {
            Self::Failed(error) => error.message.as_bytes(),
            Self::Piece(bytes) => bytes,
            Self::Exited(_, usage) => &postcard::to_stdvec(usage).unwrap_or_default(),
            Self::Reached(limit) => &postcard::to_stdvec(limit).unwrap_or_default(),
            _ => &[][..],
        };
        let mut bytes = [&[tag][..], &number.to_ne_bytes(), rest].concat();
        bytes.truncate(MAX_MESSAGE);
        (bytes, descriptor)
    }

    /// `None` for bytes that `encode` never gives.
    pub(super) fn decode(bytes: &[u8], descriptor: Option<OwnedFd>) -> Option<Self> {
        let (&[tag, number @ ..], rest) = bytes.split_first_chunk::<5>()?;
        let number = i32::from_ne_bytes(number);
        Some(match (tag, descriptor) {
            (0, _) => Self::Go,
            (1, _) => Self::Signal(number),
            (2, Some(reply)) => Self::OpenSocket { is_ipv6: number != 0, reply: Channel(reply) },
            (3, Some(descriptor)) => Self::Descriptor(descriptor),
            (4, Some(reply)) => Self::OpenTerminal(Channel(reply)),
            // The kernel drops a descriptor that the receiver has no room for.
            (2..=4 | 20..=22, None) => {
                Self::Failed(Error::of("receive a descriptor", &Errno::MFILE.into()))
            }
            (5, file) => Self::Copy(file),
            (6, _) => Self::Ready,
            (7, _) => Self::TookTerminal,
            (8, _) => Self::Started,
            (9, _) => Self::Stopped(number),
            (10, _) => Self::Continued,
            (11, _) => Self::Typed(number),
            (12, _) => Self::Exited(number, postcard::from_bytes(rest).ok()?),
            (13, _) => Self::Piece(rest.into()),
            (14, _) => Self::WantCopy(number),
            (15, _) => Self::Process(Pid::from_raw(number.max(0))?),
            (16, _) => Self::GroupSignal(number),
            (17, _) => Self::End,
            (18, _) => Self::Reached(postcard::from_bytes(rest).ok()?),
            (19, _) => Self::Note,
            (20, Some(reply)) => Self::OpenNamespace(Channel(reply)),
            (21, Some(reply)) => Self::Graft(Channel(reply)),
            (22, Some(listener)) => Self::InnerSocket(listener),
            (23, _) => Self::Grafted,
            _ => {
                let faults = [Fault::Setup, Fault::NotExecutable, Fault::NotFound];
                Self::Failed(Error {
                    fault: faults.into_iter().find(|own| *own as u8 == tag)?,
                    errno: (1..4096).contains(&number).then(|| Errno::from_raw_os_error(number)),
                    ..Error::setup(String::from_utf8_lossy(rest))
                })
            }
        })
    }
}
