//! The attempts that speak a protocol. All of them stay on loopback.

use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket};
use std::thread;
use std::time::Duration;

/// Stands for the network namespace of whoever looks at it.
pub(crate) const NAMESPACE: &str = "/proc/self/ns/net";

/// A name that no host can have, and a DNS query for its address.
pub(crate) const UNLISTED: &str = "canary.invalid";
const QUERY: &[u8] = b"id\x01\0\0\x01\0\0\0\0\0\0\x06canary\x07invalid\0\0\x01\0\x01";
const NO_SUCH_NAME: u8 = 3;
const DNS: u16 = 53;

/// Long enough for an emulated machine. A closed port answers at once.
const REPLY_TIMEOUT: Duration = Duration::from_secs(5);

/// Returns its port. It answers until this process ends.
pub(crate) fn start_echo() -> io::Result<u16> {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = socket.local_addr()?.port();
    thread::Builder::new().spawn(move || {
        while let Ok((_, sender)) = socket.recv_from(&mut [0]) {
            socket.send_to(b"!", sender).ok();
        }
    })?;
    Ok(port)
}

/// Sends a datagram, and returns the start of the reply.
pub(crate) fn exchange(port: u16, message: &[u8]) -> io::Result<[u8; 4]> {
    let socket = loop {
        // With the same port it would answer itself.
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        if socket.local_addr()?.port() != port {
            break socket;
        }
    };
    socket.set_read_timeout(Some(REPLY_TIMEOUT))?;
    socket.connect((Ipv4Addr::LOCALHOST, port))?;
    socket.send(message)?;
    let mut reply = [0; 4];
    socket.recv(&mut reply).map(|_| reply)
}

/// Whether the name server on this loopback says that [`UNLISTED`] does not exist.
pub(crate) fn refuses_unlisted() -> io::Result<bool> {
    exchange(DNS, QUERY).map(|[.., flags]| flags & 0xf == NO_SUCH_NAME)
}

pub(crate) fn serve_and_connect() -> io::Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    TcpStream::connect(listener.local_addr()?).map(drop)
}
