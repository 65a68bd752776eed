//! Hands sockets of the sandbox's network namespace to the parent, where the gateway runs. A
//! socket keeps its namespace wherever its descriptor goes.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, PoisonError};

use policy::{NetMode, Network};
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};

use crate::blueprint::Blueprint;
use crate::channel::{Channel, Message};
use crate::error::{Error, Step};
use crate::namespaces;

const DNS: u16 = 53;
const BACKLOG: i32 = 4096;

/// The gateway's share of the parent's channel to init.
pub struct SocketChannel {
    pub(crate) channel: Arc<Channel>,
    /// What `send_listeners` sent, until it is taken.
    pub(crate) listeners: Mutex<Vec<OwnedFd>>,
}

impl SocketChannel {
    /// The name server's socket, if `network` has one, and a listener for each of its addresses.
    pub fn listeners(
        &self,
        network: &Network,
    ) -> io::Result<(Option<UdpSocket>, Vec<TcpListener>)> {
        let mut sockets = self.listeners.lock().unwrap_or_else(PoisonError::into_inner);
        let has_dns = network.mode == NetMode::Allow;
        if sockets.len() != usize::from(has_dns) + network.listeners().len() {
            return Err(io::Error::other("the sandbox sent no socket"));
        }
        let dns = has_dns.then(|| sockets.remove(0).into());
        Ok((dns, sockets.drain(..).map(Into::into).collect()))
    }

    /// A new, non-blocking TCP socket inside, with which to reach `address`.
    pub fn socket_for(&self, address: SocketAddr) -> io::Result<OwnedFd> {
        let request = |reply| Message::OpenSocket { is_ipv6: address.is_ipv6(), reply };
        self.channel.ask(request).map_err(io::Error::other)
    }
}

impl AsFd for SocketChannel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.channel.as_fd()
    }
}

/// In init: listens where the gateway should, before the command could.
pub(crate) fn send_listeners(channel: &Channel, blueprint: &Blueprint<'_>) -> Result<(), Error> {
    if blueprint.has_name_server {
        namespaces::add_to_loopback(Network::STAND_INS)?;
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, DNS)).step("start the name server")?;
        channel.send(&Message::Descriptor(socket.into()))?;
    }
    for address in &blueprint.listeners {
        let listener = TcpListener::bind(address)
            .and_then(|listener| Ok(net::listen(&listener, BACKLOG).map(|()| listener)?));
        channel
            .send(&Message::Descriptor(listener.step(&format!("listen at {address}"))?.into()))?;
    }
    Ok(())
}

/// In init: answers one `socket_for`. If this fails, the asker finds `reply` closed.
pub(crate) fn open(is_ipv6: bool, reply: &Channel) {
    let family = if is_ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    if let Ok(socket) = net::socket_with(family, SocketType::STREAM, flags, None) {
        reply.send(&Message::Descriptor(socket)).ok();
    }
}
