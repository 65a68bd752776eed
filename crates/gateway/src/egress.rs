//! One connection from the sandbox.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use policy::HostName;
use rustls::server::Acceptor;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::refusals::Traffic;
use crate::relay::Busy;
use crate::state::State;
use crate::{broker, dns, relay};

const HTTPS: u16 = 443;
const HELLO_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HELLO: usize = 64 * 1024;

pub(crate) const LOOPBACKS: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

pub(crate) async fn handle(mut client: TcpStream, state: Arc<State>, busy: Busy) -> io::Result<()> {
    let SocketAddr::V4(dialled) = client.local_addr()? else { return Ok(()) };
    let port = dialled.port();
    if dialled.ip().is_loopback() && state.network.get().host_ports.contains(&port) {
        let server = TcpStream::connect(&LOOPBACKS.map(|ip| SocketAddr::new(ip, port))[..]).await?;
        state.refusals.tell(Traffic::Connected("localhost", port));
        look_for_placeholders(&client, &server, &state, "localhost", port).await;
        return relay::both_ways(client, server, busy).await;
    }
    if dialled.ip().is_loopback() && port == dns::PORT {
        return dns::serve_stream(client, &state).await;
    }
    let Some(name) = state.stand_ins.name_at(*dialled.ip()) else { return Ok(()) };
    let verdict = state.network.get().verdict(&name, port);
    if !verdict.allows() {
        state.refusals.add(&name, Some(port), verdict.denial());
        return Ok(());
    }

    // Many sites share an address, and the server name would choose another of them.
    let broker = state.broker.as_ref().filter(|broker| broker.serves(&name, port));
    if broker.is_none() && state.broker.as_ref().is_some_and(|own| own.is_exclusive(&name)) {
        let reason = "its key is `exclusive`, and the broker cannot see what is sent to this port";
        state.refusals.add(&name, Some(port), Some(reason));
        return Ok(());
    }
    let mut hello = Vec::new();
    if port == HTTPS || broker.is_some() {
        let named = timeout(HELLO_TIMEOUT, server_name(&mut client, &mut hello)).await??;
        if named.as_ref() != Some(&name) {
            state.refusals.add(
                &name,
                Some(port),
                Some("the client did not ask for that name in TLS"),
            );
            return Ok(());
        }
    }
    if let Some(broker) = broker {
        return broker::serve(client, hello, name, port, Arc::clone(broker)).await;
    }
    let (mut server, greeting) = state.dialer.dial(&name, port).await?;
    client.write_all(&greeting).await?;
    server.write_all(&hello).await?;
    if hello.is_empty() && greeting.is_empty() {
        look_for_placeholders(&client, &server, &state, name.as_str(), port).await;
    }
    relay::both_ways(client, server, busy).await
}

/// In the first bytes of a connection, if the client speaks first. That finds those in plain HTTP.
async fn look_for_placeholders(
    client: &TcpStream,
    server: &TcpStream,
    state: &State,
    host: &str,
    port: u16,
) {
    let Some(broker) = &state.broker else { return };
    let (mut first, mut greeting) = (vec![0; 16 << 10], [0]);
    tokio::select! {
        size = client.peek(&mut first) => broker.report_placeholders(&first[..size.unwrap_or(0)], host, port),
        _ = server.peek(&mut greeting) => {}
    }
}

/// Reads the client's first TLS message into `seen`, and returns the name in it.
async fn server_name(client: &mut TcpStream, seen: &mut Vec<u8>) -> io::Result<Option<HostName>> {
    let mut acceptor = Acceptor::default();
    while seen.len() < MAX_HELLO {
        let before = seen.len();
        seen.reserve(2048);
        if client.read_buf(seen).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut new = &seen[before..];
        while !new.is_empty() && acceptor.read_tls(&mut new)? > 0 {
            match acceptor.accept() {
                Ok(Some(hello)) => {
                    return Ok(hello
                        .client_hello()
                        .server_name()
                        .and_then(|name| name.parse().ok()));
                }
                Ok(None) => {}
                Err(_) => return Ok(None),
            }
        }
    }
    Ok(None)
}
