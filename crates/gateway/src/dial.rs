//! Connects to a name outside: directly, or through the caller's own proxy.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::Empty;
use hyper::Request;
use hyper::body::Bytes;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioIo;
use policy::{HostName, HostVerdict, NetMode};
use tokio::net::{TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::address::{Scope, scope};
use crate::error::Error;
use crate::proxies::Proxies;
use crate::refusals::{Refusals, Traffic};
use crate::state::Rules;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// How long one address has before the next is tried as well.
const HEAD_START: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: usize = 8;

pub(crate) struct Dialer {
    network: Arc<Rules>,
    refusals: Arc<Refusals>,
    proxies: Proxies,
}

/// A connection, and what the far end has sent on it already.
pub(crate) type Dialled = (TcpStream, Bytes);

impl Dialer {
    pub(crate) fn new(network: Arc<Rules>, refusals: Arc<Refusals>) -> Result<Self, Error> {
        // Loopback ports never go through a proxy.
        let is_outward = network.get().mode == NetMode::Allow;
        let proxies = if is_outward { Proxies::of_caller()? } else { Proxies::none() };
        Ok(Self { network, refusals, proxies })
    }

    /// The name is resolved once, and what is dialled is what was judged.
    pub(crate) async fn dial(&self, name: &HostName, port: u16) -> io::Result<Dialled> {
        let proxy = self.proxies.proxy_for(name, port);
        let exact = self.network.get().verdict(name, port) == HostVerdict::Named;
        let attempt = async {
            let found: Vec<SocketAddr> = match lookup_host((name.as_str(), port)).await {
                // Behind a proxy, outside names often do not resolve at all.
                Err(_) if proxy.is_some() => Vec::new(),
                found => found
                    .inspect_err(|_| {
                        self.refusals.add(name, Some(port), Some("it has no address outside"))
                    })?
                    .collect(),
            };
            let is_permitted = |address: &&SocketAddr| match scope(address.ip()) {
                Scope::Public => true,
                Scope::Private => exact,
                Scope::Forbidden => false,
            };
            let permitted: Vec<SocketAddr> = found.iter().filter(is_permitted).copied().collect();
            // A proxy picks the address, so then every one must do.
            if permitted.len() < found.len() && (permitted.is_empty() || proxy.is_some()) {
                let forbidden = found.iter().any(|address| scope(address.ip()) == Scope::Forbidden);
                self.refusals.add(
                    name,
                    Some(port),
                    forbidden.then_some("its address is link-local or reserved"),
                );
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            match &proxy {
                Some(proxy) => tunnel(proxy, &format!("{name}:{port}")).await,
                None => Ok((first_to_answer(permitted).await?, Bytes::new())),
            }
        };
        let dialled = timeout(CONNECT_TIMEOUT, attempt).await?;
        dialled.inspect(|_| self.refusals.tell(Traffic::Connected(name.as_str(), port)))
    }
}

async fn first_to_answer(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let mut waiting = addresses.into_iter().take(MAX_ADDRESSES);
    let (mut attempts, mut failure) = (JoinSet::new(), io::Error::from(io::ErrorKind::NotFound));
    loop {
        waiting.next().map(|address| attempts.spawn(TcpStream::connect(address)));
        tokio::select! {
            outcome = attempts.join_next() => match outcome.transpose()? {
                Some(Ok(stream)) => return Ok(stream),
                Some(Err(error)) => failure = error,
                None => return Err(failure),
            },
            () = sleep(HEAD_START) => {}
        }
    }
}

async fn tunnel(proxy: &Intercept, target: &str) -> io::Result<Dialled> {
    let (host, port) =
        (proxy.uri().host().unwrap_or_default(), proxy.uri().port_u16().unwrap_or(80));
    let stream = TcpStream::connect((host.trim_matches(['[', ']']), port)).await?;
    let mut request = Request::connect(target).header(HOST, target);
    if let Some(credentials) = proxy.basic_auth() {
        request = request.header(PROXY_AUTHORIZATION, credentials);
    }
    let request = request.body(Empty::<Bytes>::new()).map_err(io::Error::other)?;
    let upgrade = async {
        let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
            .title_case_headers(true)
            .handshake(TokioIo::new(stream))
            .await?;
        tokio::spawn(connection.with_upgrades());
        hyper::upgrade::on(sender.send_request(request).await?).await
    };
    let parts = upgrade.await.map_err(io::Error::other)?.downcast::<TokioIo<TcpStream>>();
    parts
        .map(|parts| (parts.io.into_inner(), parts.read_buf))
        .map_err(|_| io::ErrorKind::Other.into())
}
