//! Brings a login's callback from the host's loopback to the sandbox's. It goes one way: the browser
//! gets a page of ours, since the command's own could send it on to any host.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use launcher::SocketChannel;
use rustix::event::{PollFd, PollFlags, poll};

use super::browser::Url;
use crate::events::lock;

const LIFETIME: Duration = Duration::from_secs(600);
const MAX_PORTS: usize = 8;
const MAX_HEAD: usize = 32 << 10;
const MAX_REDIRECTS: usize = 3;
/// The agent may be trading the code for its token meanwhile.
const TIMEOUT: Duration = Duration::from_secs(60);

/// The ports that are listened on.
#[derive(Default)]
pub(super) struct Callbacks(Arc<Mutex<BTreeSet<u16>>>);

impl Callbacks {
    /// For a while, takes requests for `target` on the host's `port`.
    pub(super) fn expect(
        &self,
        port: u16,
        target: &str,
        sockets: Arc<SocketChannel>,
    ) -> Result<()> {
        let mut ports = lock(&self.0);
        if ports.contains(&port) {
            return Ok(());
        }
        ensure!(
            port >= 1024 && ports.len() < MAX_PORTS,
            "a login's callback needs a port above 1023, and {MAX_PORTS} may wait at once"
        );
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = listener.ok().with_context(|| {
            format!("cannot take the callback on port {port} outside; use another")
        })?;
        let (path, all, end) =
            (path_of(target).to_owned(), Arc::clone(&self.0), Instant::now() + LIFETIME);
        thread::Builder::new().spawn(move || {
            while let Ok(left) = end.saturating_duration_since(Instant::now()).try_into()
                && poll(&mut [PollFd::new(&listener, PollFlags::IN)], Some(&left)) == Ok(1)
                && let Ok((browser, _)) = listener.accept()
            {
                // A browser opens connections that it never uses.
                let (path, sockets) = (path.clone(), Arc::clone(&sockets));
                thread::Builder::new().spawn(move || attend(browser, port, &path, &sockets)).ok();
            }
            lock(&all).remove(&port);
        })?;
        ports.insert(port);
        Ok(())
    }
}

fn path_of(target: &str) -> &str {
    target.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/')
}

fn attend(
    mut browser: TcpStream,
    port: u16,
    path: &str,
    sockets: &SocketChannel,
) -> io::Result<()> {
    let (head, mut headers) = (read_head(&browser)?, [httparse::EMPTY_HEADER; 64]);
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head).map_err(io::Error::other)?;
    let target = request.path.filter(|own| request.method == Some("GET") && path_of(own) == path);
    let (status, text) = match target.map(|target| deliver(target, port, sockets)) {
        Some(Ok(())) => {
            ("200 OK", "The login has reached the agent in its sandbox. You can close this page.")
        }
        Some(Err(_)) => (
            "502 Bad Gateway",
            "The agent did not take the login. Look at its terminal, and try again.",
        ),
        None => ("404 Not Found", "stockade takes only a login's callback here."),
    };
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nConnection: close\r\nContent-Length: {}",
        text.len()
    );
    browser.write_all(format!("{head}\r\n\r\n{text}").as_bytes())
}

/// None of the browser's headers go in, which would hold the user's cookies for `localhost`. Some agents
/// finish only when their redirect to another page of their own is followed.
fn deliver(target: &str, port: u16, sockets: &SocketChannel) -> io::Result<()> {
    let mut target = target.to_owned();
    for _ in 0..=MAX_REDIRECTS {
        let mut agent = connect(port, sockets)?;
        agent.write_all(
            format!("GET {target} HTTP/1.1\r\nHost: localhost:{port}\r\nConnection: close\r\n\r\n")
                .as_bytes(),
        )?;
        let (head, mut headers) = (read_head(&agent)?, [httparse::EMPTY_HEADER; 64]);
        let mut response = httparse::Response::new(&mut headers);
        response.parse(&head).map_err(io::Error::other)?;
        io::copy(&mut (&agent).take(1 << 20), &mut io::sink()).ok();
        let location =
            response.headers.iter().find(|own| own.name.eq_ignore_ascii_case("location"));
        let location = location.and_then(|own| str::from_utf8(own.value).ok()).unwrap_or_default();
        target = match Url::parse(location, "http")
            .filter(|own| own.is_loopback() && own.port == port)
        {
            Some(own) => own.rest.into(),
            None if location.starts_with('/') => location.into(),
            None if response.code.is_some_and(|code| code < 400) => break,
            None => return Err(io::ErrorKind::InvalidData.into()),
        };
    }
    Ok(())
}

fn connect(port: u16, sockets: &SocketChannel) -> io::Result<TcpStream> {
    let connect = |ip: IpAddr| {
        let (address, socket) =
            (SocketAddr::new(ip, port), TcpStream::from(sockets.socket_for((ip, port).into())?));
        socket.set_nonblocking(false)?;
        rustix::net::connect(&socket, &address)?;
        Ok(socket)
    };
    connect(Ipv4Addr::LOCALHOST.into()).or_else(|_: io::Error| connect(Ipv6Addr::LOCALHOST.into()))
}

fn read_head(mut socket: &TcpStream) -> io::Result<Vec<u8>> {
    socket.set_read_timeout(Some(TIMEOUT))?;
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEAD {
        socket.read_exact(&mut byte)?;
        head.extend(byte);
    }
    Ok(head)
}
