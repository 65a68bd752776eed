//! Hands sockets of the sandbox's network namespace to the parent, where the gateway runs. A
//! socket keeps its namespace wherever its descriptor goes.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use policy::{NetMode, Network};
use rustix::net::{self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketFlags, SocketType};

use crate::error::{Error, Step};
use crate::{descriptors, namespaces};

const DNS: u16 = 53;
const BACKLOG: i32 = 4096;

/// One end of the line over which sockets pass.
pub struct Dock(OwnedFd);

impl Dock {
    pub(crate) fn pair() -> Result<(Self, Self), Error> {
        descriptors::socket_pair().map(|(parent, init)| (Self(parent), Self(init)))
    }

    /// In init: listens where the gateway should, before the command could.
    pub(crate) fn send_listeners(&self, network: &Network) -> Result<(), Error> {
        if network.mode == NetMode::Allow {
            namespaces::add_to_loopback(Network::STAND_INS)?;
            UdpSocket::bind((Ipv4Addr::LOCALHOST, DNS))
                .and_then(|socket| self.send(Some(socket.as_fd())))
                .step("start the name server")?;
        }
        for address in network.listeners() {
            let listen = || -> io::Result<()> {
                let listener = TcpListener::bind(address)?;
                net::listen(&listener, BACKLOG)?;
                self.send(Some(listener.as_fd()))
            };
            listen().step(&format!("listen at {address}"))?;
        }
        Ok(())
    }

    /// In the parent: what `send_listeners` sent.
    pub fn listeners(
        &self,
        network: &Network,
    ) -> io::Result<(Option<UdpSocket>, Vec<TcpListener>)> {
        let dns = (network.mode == NetMode::Allow)
            .then(|| self.receive().map(UdpSocket::from))
            .transpose()?;
        Ok((
            dns,
            network
                .listeners()
                .iter()
                .map(|_| self.receive().map(TcpListener::from))
                .collect::<Result<_, _>>()?,
        ))
    }

    /// In the parent: a new, non-blocking TCP socket inside, with which to reach `address`.
    pub fn socket_for(&self, address: SocketAddr) -> io::Result<OwnedFd> {
        net::send(&self.0, &[address.is_ipv6().into()], SendFlags::NOSIGNAL)?;
        self.receive()
    }

    /// In init: answers one `socket_for`. Returns whether the other end is still there.
    pub(crate) fn answer(&self) -> bool {
        let mut is_ipv6 = [0];
        let asked = rustix::io::read(&self.0, &mut is_ipv6) == Ok(1);
        let family = if is_ipv6 == [0] { AddressFamily::INET } else { AddressFamily::INET6 };
        let socket = net::socket_with(
            family,
            SocketType::STREAM,
            SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
            None,
        );
        asked && self.send(socket.as_ref().ok().map(AsFd::as_fd)).is_ok()
    }

    fn send(&self, socket: Option<BorrowedFd<'_>>) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(socket.as_slice()));
        // To wait for room would be to wait for ever: the parent reads only after the start.
        net::sendmsg(
            &self.0,
            &[IoSlice::new(&[0])],
            &mut control,
            SendFlags::NOSIGNAL | SendFlags::DONTWAIT,
        )?;
        Ok(())
    }

    fn receive(&self) -> io::Result<OwnedFd> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        net::recvmsg(
            &self.0,
            &mut [IoSliceMut::new(&mut [0])],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )?;
        let socket = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
            _ => None,
        });
        socket.ok_or_else(|| io::Error::other("the sandbox sent no socket"))
    }
}

impl AsFd for Dock {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
