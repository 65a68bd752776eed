//! The connections to the real host. Nothing is sent on one before the host has proved its name.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use hyper::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use policy::HostName;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::Broker;
use super::exchange::{H2, HANDSHAKE_TIMEOUT, HTTP1};
use super::judge::Upload;

/// The certificates that the caller trusts. They are parsed at the first connection.
pub(super) struct Trust {
    pem: Vec<u8>,
    parsed: OnceLock<Arc<RootCertStore>>,
}

impl Trust {
    pub(super) fn new(pem: Vec<u8>) -> Self {
        Self { pem, parsed: OnceLock::new() }
    }

    fn roots(&self) -> Arc<RootCertStore> {
        Arc::clone(self.parsed.get_or_init(|| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&self.pem).flatten());
            roots.into()
        }))
    }
}

/// Dials one host, whatever URL it is given.
#[derive(Clone)]
pub(super) struct Connector {
    pub(super) broker: Arc<Broker>,
    pub(super) name: HostName,
    pub(super) port: u16,
    /// Only if the client speaks it: HTTP/2 cannot carry the upgrade to a WebSocket.
    pub(super) offers_h2: bool,
}

impl Connector {
    /// It keeps its connections for later requests.
    pub(super) fn into_client(self) -> Client<Self, Upload> {
        let mut builder = Client::builder(TokioExecutor::new());
        builder.pool_timer(TokioTimer::new()).http1_preserve_header_case(true).build(self)
    }

    async fn connect(self) -> io::Result<Stream> {
        let mut config = ClientConfig::builder_with_provider(crate::authority::cryptography())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_root_certificates(self.broker.trust.roots())
            .with_no_client_auth();
        config.alpn_protocols =
            if self.offers_h2 { vec![H2.into(), HTTP1.into()] } else { Vec::new() };
        let (stream, _) = self.broker.dialer.dial(&self.name, self.port).await?;
        stream.set_nodelay(true)?;
        let name = ServerName::try_from(self.name.to_string()).map_err(io::Error::other)?;
        let handshake = TlsConnector::from(Arc::new(config)).connect(name, stream);
        Ok(Stream(TokioIo::new(timeout(HANDSHAKE_TIMEOUT, handshake).await??)))
    }
}

impl tower_service::Service<Uri> for Connector {
    type Response = Stream;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Stream>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        Box::pin(self.clone().connect())
    }
}

/// A TLS connection that tells hyper which protocol was agreed.
pub(super) struct Stream(TokioIo<TlsStream<TcpStream>>);

impl Connection for Stream {
    fn connected(&self) -> Connected {
        let is_h2 = self.0.inner().get_ref().1.alpn_protocol() == Some(H2);
        if is_h2 { Connected::new().negotiated_h2() } else { Connected::new() }
    }
}

impl Read for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl Write for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
