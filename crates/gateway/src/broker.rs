//! Stands between the sandbox and a host that a secret belongs to, and swaps the placeholder in
//! each request's credential headers for the real value.

use std::convert::Infallible;
use std::io::{self, Cursor};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1::SendRequest;
use hyper::header::{HOST, HeaderValue};
use hyper::{Method, Request, Response, StatusCode, upgrade};
use hyper_util::rt::{TokioIo, TokioTimer};
use policy::{Brokered, HostName};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::authority::Authority;
use crate::dial::Dialer;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a connection may wait for its next request. A response may take any time.
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);

/// Only a header with one of these in its name gets a real value. Hosts quote other headers in
/// their error messages, which would carry the value into the sandbox.
const CREDENTIAL_WORDS: &[&str] =
    &["auth", "key", "token", "secret", "password", "credential", "cookie"];

/// A shorter value would match ordinary text in a response.
const MIN_ECHO: usize = 8;

type Body = Either<Incoming, Full<Bytes>>;

pub(crate) struct Broker {
    secrets: Vec<Brokered>,
    authority: Authority,
    /// The certificates that the caller trusts, as PEM.
    roots: Vec<u8>,
    client: OnceLock<Arc<ClientConfig>>,
    dialer: Arc<Dialer>,
}

impl Broker {
    pub(crate) fn new(
        secrets: Vec<Brokered>,
        authority: Authority,
        roots: Vec<u8>,
        dialer: Arc<Dialer>,
    ) -> Self {
        Self { secrets, authority, roots, client: OnceLock::new(), dialer }
    }

    pub(crate) fn serves(&self, name: &HostName, port: u16) -> bool {
        self.secrets.iter().any(|secret| secret.belongs_to(name, port))
    }

    fn connector(&self) -> io::Result<TlsConnector> {
        let builder = ClientConfig::builder_with_provider(crate::authority::cryptography());
        let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
        let config = self.client.get_or_init(|| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&self.roots).flatten());
            Arc::new(builder.with_root_certificates(roots).with_no_client_auth())
        });
        Ok(Arc::clone(config).into())
    }
}

/// One client's connection, and the one to the real host that its requests take.
struct Exchange {
    name: HostName,
    port: u16,
    broker: Arc<Broker>,
    upstream: Mutex<Option<SendRequest<Incoming>>>,
}

/// `hello` is what has been read from `client` already.
pub(crate) async fn serve(
    client: TcpStream,
    hello: Vec<u8>,
    name: HostName,
    port: u16,
    broker: Arc<Broker>,
) -> io::Result<()> {
    let config = broker.authority.server_for(&name).ok_or(io::ErrorKind::Other)?;
    client.set_nodelay(true)?;
    let (reader, writer) = client.into_split();
    let replayed = tokio::io::join(Cursor::new(hello).chain(reader), writer);
    let client = timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(config).accept(replayed)).await??;

    let exchange = Arc::new(Exchange { name, port, broker, upstream: Mutex::default() });
    let service = hyper::service::service_fn(move |request| {
        let exchange = Arc::clone(&exchange);
        async move { Ok::<_, Infallible>(exchange.respond(request).await) }
    });
    let mut server = hyper::server::conn::http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).preserve_header_case(true);
    server
        .serve_connection(TokioIo::new(client), service)
        .with_upgrades()
        .await
        .map_err(io::Error::other)
}

impl Exchange {
    async fn respond(&self, request: Request<Incoming>) -> Response<Body> {
        let outcome = if !self.is_addressed_here(&request) {
            Err((StatusCode::MISDIRECTED_REQUEST, format!("the Host header must be {}", self.name)))
        } else if [Method::TRACE, Method::CONNECT].contains(request.method()) {
            // One echoes the headers, and the other leads anywhere.
            Err((StatusCode::METHOD_NOT_ALLOWED, "the broker does not pass this method".into()))
        } else {
            let failure = |error: io::Error| {
                (StatusCode::BAD_GATEWAY, format!("cannot reach {}: {error}", self.name))
            };
            self.forward(request).await.map_err(failure)
        };
        outcome.unwrap_or_else(|(status, message)| {
            let mut response =
                Response::new(Either::Right(format!("stockade: {message}\n").into()));
            *response.status_mut() = status;
            response
        })
    }

    /// A shared front end would hand the key to whichever site the request names.
    fn is_addressed_here(&self, request: &Request<Incoming>) -> bool {
        let is_here = |authority: &str| {
            let (host, port) = authority
                .split_once(':')
                .map_or((authority, None), |(host, port)| (host, Some(port)));
            host.parse().as_ref() == Ok(&self.name)
                && port.is_none_or(|port| port.parse() == Ok(self.port))
        };
        let hosts: Vec<&HeaderValue> = request.headers().get_all(HOST).iter().collect();
        matches!(hosts[..], [only] if only.to_str().is_ok_and(is_here))
            && request.uri().authority().is_none_or(|authority| is_here(authority.as_str()))
    }

    async fn forward(&self, mut request: Request<Incoming>) -> io::Result<Response<Body>> {
        let mut upstream = self.upstream.lock().await;
        let mut sender = match upstream.take() {
            Some(mut sender) => {
                if sender.ready().await.is_ok() {
                    sender
                } else {
                    self.connect().await?
                }
            }
            None => self.connect().await?,
        };
        let secrets =
            || self.broker.secrets.iter().filter(|secret| secret.belongs_to(&self.name, self.port));
        for (name, value) in request.headers_mut() {
            if CREDENTIAL_WORDS.iter().any(|word| name.as_str().contains(word)) {
                for secret in secrets() {
                    replace(value, secret.placeholder.as_bytes(), secret.value.expose())?;
                }
            }
        }
        let inside = upgrade::on(&mut request);
        let mut response = sender.send_request(request).await.map_err(io::Error::other)?;
        *upstream = Some(sender);
        // Some hosts send a header back, such as `Idempotency-Key`.
        for value in response.headers_mut().values_mut() {
            for secret in secrets().filter(|secret| secret.value.expose().len() >= MIN_ECHO) {
                replace(value, secret.value.expose(), secret.placeholder.as_bytes())?;
            }
        }
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let outside = upgrade::on(&mut response);
            tokio::spawn(async move {
                let (inside, outside) = tokio::try_join!(inside, outside).ok()?;
                tokio::io::copy_bidirectional(&mut TokioIo::new(inside), &mut TokioIo::new(outside))
                    .await
                    .ok()
            });
        }
        Ok(response.map(Either::Left))
    }

    /// Returns only once the host has proved its name.
    async fn connect(&self) -> io::Result<SendRequest<Incoming>> {
        let (stream, _) = self.broker.dialer.dial(&self.name, self.port).await?;
        stream.set_nodelay(true)?;
        let name = ServerName::try_from(self.name.to_string()).map_err(io::Error::other)?;
        let stream =
            timeout(HANDSHAKE_TIMEOUT, self.broker.connector()?.connect(name, stream)).await??;
        let handshake = hyper::client::conn::http1::Builder::new()
            .preserve_header_case(true)
            .handshake(TokioIo::new(stream));
        let (sender, connection) = handshake.await.map_err(io::Error::other)?;
        tokio::spawn(connection.with_upgrades());
        Ok(sender)
    }
}

/// Puts `new` wherever `old` is, also within Basic authentication.
fn replace(header: &mut HeaderValue, old: &[u8], new: &[u8]) -> io::Result<()> {
    let swap = |mut text: &[u8]| {
        let mut parts = Vec::new();
        while let Some(start) = text.windows(old.len()).position(|window| window == old) {
            parts.push(&text[..start]);
            text = &text[start + old.len()..];
        }
        parts.push(text);
        (parts.len() > 1).then(|| parts.join(new))
    };
    let basic = header
        .as_bytes()
        .split_at_checked(6)
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"basic "));
    let decoded = basic.and_then(|(_, encoded)| STANDARD.decode(encoded.trim_ascii()).ok());
    let swapped = match decoded {
        Some(pair) => {
            swap(&pair).map(|pair| format!("Basic {}", STANDARD.encode(pair)).into_bytes())
        }
        None => swap(header.as_bytes()),
    };
    if let Some(bytes) = swapped {
        *header = HeaderValue::from_bytes(&bytes)
            .map_err(|_| io::Error::other("the secret cannot be put in a header"))?;
        header.set_sensitive(true);
    }
    Ok(())
}
