//! One client's connection to the broker, and each request on it.

use std::convert::Infallible;
use std::error::Error;
use std::io::{self, Cursor};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{
    ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, COOKIE, HOST, HeaderValue, SEC_WEBSOCKET_EXTENSIONS,
};
use hyper::server::conn::{http1, http2};
use hyper::{Method, Request, Response, StatusCode, Version, upgrade};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use policy::HostName;
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::credentials::Credentials;
use super::judge::{self, Refused, Upload};
use super::key::Key;
use super::reply::Scrubber;
use super::upstream::Connector;
use super::{Body, Broker};

pub(super) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a connection may wait for its next request. A response may take any time.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(300);

/// The protocols, as TLS names them.
pub(super) const H2: &[u8] = b"h2";
pub(super) const HTTP1: &[u8] = b"http/1.1";

struct Exchange {
    name: HostName,
    port: u16,
    broker: Arc<Broker>,
    client: Client<Connector, Upload>,
    /// It lasts until one of the host's keys is renewed.
    scrubber: Mutex<Option<Arc<Scrubber>>>,
}

/// `hello` is what has been read from `client` already.
pub(crate) async fn serve(
    client: TcpStream,
    hello: Vec<u8>,
    name: HostName,
    port: u16,
    broker: Arc<Broker>,
) -> io::Result<()> {
    let mut config = broker.authority.server_for(&name).ok_or(io::ErrorKind::Other)?;
    config.alpn_protocols = [H2, HTTP1, b"http/1.0"].map(Vec::from).into();
    client.set_nodelay(true)?;
    let (reader, writer) = client.into_split();
    let replayed = tokio::io::join(Cursor::new(hello).chain(reader), writer);
    let client =
        timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(Arc::new(config)).accept(replayed)).await??;

    let is_h2 = client.get_ref().1.alpn_protocol() == Some(H2);
    let connector =
        Connector { broker: Arc::clone(&broker), name: name.clone(), port, offers_h2: is_h2 };
    let exchange = Arc::new(Exchange {
        name,
        port,
        broker,
        client: connector.into_client(),
        scrubber: None.into(),
    });
    let service = hyper::service::service_fn(move |request| {
        let exchange = Arc::clone(&exchange);
        async move { Ok::<_, Infallible>(exchange.respond(request).await) }
    });
    let served = if is_h2 {
        let mut server = http2::Builder::new(TokioExecutor::new());
        server.max_header_list_size(256 << 10).serve_connection(TokioIo::new(client), service).await
    } else {
        let mut server = http1::Builder::new();
        server
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIMEOUT)
            .preserve_header_case(true);
        server.serve_connection(TokioIo::new(client), service).with_upgrades().await
    };
    served.map_err(io::Error::other)
}

impl Exchange {
    async fn respond(&self, request: Request<Incoming>) -> Response<Body> {
        if !self.is_addressed_here(&request) {
            return say(
                StatusCode::MISDIRECTED_REQUEST,
                &format!("the Host header must be {}", self.name),
            );
        }
        // One echoes the headers, and the other leads anywhere.
        if [Method::TRACE, Method::CONNECT].contains(request.method()) {
            return say(StatusCode::METHOD_NOT_ALLOWED, "the broker does not pass this method");
        }
        let mut request = request.map(|body| Upload::new(body, &self.broker.room));
        let (own, others): (Vec<&Key>, Vec<&Key>) =
            self.broker.keys.iter().partition(|key| key.terms.belongs_to(&self.name, self.port));
        let query = request.uri().query().map(String::from);
        let mut credentials = Credentials { headers: request.headers_mut(), query };
        let foreign =
            self.broker.is_exclusive(&self.name).then(|| credentials.foreign(&own)).flatten();
        for key in others.into_iter().filter(|key| credentials.carry(key)) {
            self.broker.report_stray(key, self.name.as_str(), self.port);
        }
        let carried: Vec<&Key> = own.iter().copied().filter(|key| credentials.carry(key)).collect();

        let judged = match foreign {
            Some(place) => Err(Refused::foreign(&request, &place)),
            None => judge::request(&mut request, (&self.name, self.port), &carried).await,
        };
        match judged {
            Ok(path) => self.forward(request, &path, &own, &carried).await,
            Err(refused) => {
                self.broker.refusals.add_request(&self.name, self.port, refused.record.clone());
                let mut accepted = request.headers().get_all(ACCEPT).iter();
                let wants_json =
                    accepted.any(|own| own.to_str().is_ok_and(|own| own.contains("json")));
                // A client that is still sending may not read an answer.
                request.into_body().discard().await;
                match refused.report {
                    Some(report) => {
                        whole(StatusCode::OK, "application/x-git-receive-pack-result", report)
                    }
                    // Such a client shows no other body. gh reads the first key, and npm the second.
                    None if wants_json => {
                        let message = format!("stockade: {}", refused.record);
                        let body = json!({ "message": message, "error": message });
                        whole(StatusCode::FORBIDDEN, "application/json", body.to_string().into())
                    }
                    None => say(StatusCode::FORBIDDEN, &refused.record.to_string()),
                }
            }
        }
    }

    /// A shared front end would hand the key to whichever site the request names. With no name at all,
    /// as HTTP/1.0 allows, it is given ours.
    fn is_addressed_here(&self, request: &Request<Incoming>) -> bool {
        let is_here = |authority: &str| {
            let (host, port) = authority
                .split_once(':')
                .map_or((authority, None), |(host, port)| (host, Some(port)));
            host.parse().as_ref() == Ok(&self.name)
                && port.is_none_or(|port| port.parse() == Ok(self.port))
        };
        let hosts: Vec<&HeaderValue> = request.headers().get_all(HOST).iter().collect();
        hosts.len() <= 1
            && hosts.iter().all(|own| own.to_str().is_ok_and(is_here))
            && request.uri().authority().is_none_or(|authority| is_here(authority.as_str()))
    }

    /// `own` are the keys of this host, and `carried` those whose placeholders the request has.
    async fn forward(
        &self,
        mut request: Request<Upload>,
        path: &str,
        own: &[&Key],
        carried: &[&Key],
    ) -> Response<Body> {
        let mut values = Vec::new();
        for key in own {
            let is_carried = carried.iter().any(|own| own.terms.name == key.terms.name);
            values.push((
                *key,
                key.values(is_carried.then_some(&self.broker.renewals)).await,
                is_carried,
            ));
        }
        let scrubber =
            Scrubber::cached(&self.scrubber, values.iter().map(|(key, values, _)| (*key, values)));
        let send = async {
            let query = request.uri().query().map(String::from);
            let mut credentials = Credentials { headers: request.headers_mut(), query };
            for (key, values, _) in values.iter().filter(|(.., is_carried)| *is_carried) {
                credentials.insert(key, &values.current)?;
            }
            let query = credentials.query.map(|own| format!("?{own}")).unwrap_or_default();
            self.address(&mut request, &format!("{path}{query}"))?;
            let inside = upgrade::on(&mut request);
            let response = self.client.request(request).await.map_err(io::Error::other)?;
            Arc::clone(&scrubber).reply(response, inside, !carried.is_empty())
        };
        send.await.unwrap_or_else(|error: io::Error| {
            let cause =
                std::iter::successors(Some(&error as &dyn Error), |own| (*own).source()).last();
            let cause = scrubber.text(cause.unwrap_or(&error).to_string().as_bytes());
            say(
                StatusCode::BAD_GATEWAY,
                &format!("cannot reach {}: {}", self.name, String::from_utf8_lossy(&cause)),
            )
        })
    }

    /// Makes the request one that can go by either protocol, and whose reply can be read.
    fn address(&self, request: &mut Request<Upload>, target: &str) -> io::Result<()> {
        let port = if self.port == 443 { String::new() } else { format!(":{}", self.port) };
        *request.uri_mut() =
            format!("https://{}{port}{target}", self.name).parse().map_err(io::Error::other)?;
        *request.version_mut() = Version::HTTP_11;
        let headers = request.headers_mut();
        // HTTP/2 may send each cookie by itself.
        let cookies: Vec<&[u8]> =
            headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect();
        if cookies.len() > 1 {
            headers.insert(
                COOKIE,
                HeaderValue::from_bytes(&cookies.join(&b"; "[..])).map_err(io::Error::other)?,
            );
        }
        // A key could not be found in what is compressed.
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        headers.remove(SEC_WEBSOCKET_EXTENSIONS);
        headers.remove("grpc-accept-encoding");
        Ok(())
    }
}

/// git prints such a body, and so do most other clients.
fn say(status: StatusCode, message: &str) -> Response<Body> {
    whole(status, "text/plain; charset=utf-8", format!("stockade: {message}\n").into())
}

fn whole(status: StatusCode, kind: &'static str, body: Vec<u8>) -> Response<Body> {
    let mut response = Response::new(Full::from(body).map_err(|never| match never {}).boxed());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}
