//! git's requests (gitprotocol-http(5)).

use std::io::Write;

use flate2::write::GzDecoder;
use git::push::{Command, MAX_COMMANDS, Push};
use hyper::Request;
use hyper::header::CONTENT_ENCODING;
use policy::{Operation, UrlPath};

use super::upload::Upload;

/// gzip makes at most about a thousand bytes of each.
const GZIP_STEP: usize = 256;

pub(super) enum Service {
    Fetch,
    BeginPush,
    Push,
}

/// The repository and the service, if the request is one of git's.
pub(super) fn service(
    method: &str,
    path: &UrlPath,
    query: Option<&str>,
) -> Result<Option<(UrlPath, Service)>, &'static str> {
    let forms = [
        ("GET", "/info/refs", Some("service=git-upload-pack"), Service::Fetch),
        ("POST", "/git-upload-pack", None, Service::Fetch),
        ("GET", "/info/refs", Some("service=git-receive-pack"), Service::BeginPush),
        ("POST", "/git-receive-pack", None, Service::Push),
    ];
    for (own_method, end, own_query, service) in forms {
        if let Some(start) =
            path.as_str().strip_suffix(end).filter(|_| (method, query) == (own_method, own_query))
        {
            return Ok(Some((
                UrlPath::parse(start).map_err(|why| why.0)?.without_dot_git(),
                service,
            )));
        }
    }
    // A server may take more spellings than git sends.
    let is_push = path.as_str().to_ascii_lowercase().contains("git-receive-pack");
    match is_push && !["GET", "HEAD"].contains(&method) {
        true => Err("it is not a push as git sends one"),
        false => Ok(None),
    }
}

/// Whether a request that is none of those would still read a repository: by another spelling, or
/// file by file, as the dumb protocol does.
pub(super) fn is_other_fetch(path: &UrlPath) -> bool {
    let path = path.as_str().to_ascii_lowercase();
    let is_store = |name: &str| name == "pack" || name.len() == 2;
    match path.trim_end_matches('/').rsplit('/').take(3).collect::<Vec<_>>()[..] {
        ["refs", "info", ..] => true,
        [name, store, "objects"] if is_store(store) && name.len() >= 38 => true,
        [name, ..] => name.starts_with("git-upload-pack"),
        [] => false,
    }
}

/// Reads up to the end of the commands. The pack stays unread, but for what came with them.
pub(super) async fn read_push(request: &mut Request<Upload>) -> Result<Push, &'static str> {
    let mut gzip = match super::header(request, CONTENT_ENCODING)?.as_deref() {
        None => None,
        Some("gzip" | "x-gzip") => Some(GzDecoder::new(Vec::new())),
        Some(_) => return Err("it is compressed, and not with gzip"),
    };
    let _unpacked = gzip.is_some().then(|| request.body().reserve(2 * MAX_COMMANDS)).transpose()?;
    let (mut push, mut seen, mut is_whole) = (Push::default(), Vec::new(), false);
    while !is_whole {
        let before = seen.len();
        if !request.body_mut().read(&mut seen, 4 * MAX_COMMANDS).await? {
            return Err("it ends before its commands do");
        }
        let Some(gzip) = &mut gzip else {
            is_whole = push.read(&seen)?;
            continue;
        };
        let mut steps = seen[before..].chunks(GZIP_STEP);
        while !is_whole && let Some(step) = steps.next() {
            gzip.write_all(step).and_then(|()| gzip.flush()).map_err(|_| "it is not valid gzip")?;
            is_whole = push.read(gzip.get_ref())?;
        }
    }
    request.body_mut().put_back(seen);
    Ok(push)
}

pub(super) fn operation(command: &Command) -> Operation {
    let name = command.name.clone();
    if command.is_deletion { Operation::Delete(name) } else { Operation::Push(name) }
}
