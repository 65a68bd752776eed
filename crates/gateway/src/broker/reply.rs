//! Takes a host's keys out of its reply: the reason phrase, the headers, the body, the trailers, and
//! what follows an upgrade.

use std::io::{self, Write};
use std::mem;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use flate2::write::MultiGzDecoder;
use http_body_util::channel::{Channel, Sender};
use http_body_util::{BodyExt, Empty};
use hyper::body::{Body as _, Bytes, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, HeaderMap, HeaderValue, TRANSFER_ENCODING};
use hyper::upgrade::{self, OnUpgrade};
use hyper::{Response, StatusCode, Version};
use hyper_util::rt::TokioIo;
use mask::Overwriter;
use percent_encoding::percent_encode;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::Body;
use super::credentials::{ESCAPED, replace};
use super::key::{Key, Values};

/// A shorter value would match ordinary text.
const SHORTEST: usize = 8;

/// A message may end by chance with the first bytes of a key. They wait this long for the rest.
const PAUSE: Duration = Duration::from_millis(10);

/// gzip makes at most about a thousand bytes of each.
const GZIP_STEP: usize = 1024;

pub(super) struct Scrubber {
    /// Each key's placeholder, and its values.
    keys: Vec<(String, Arc<Values>)>,
    secrets: mask::Secrets,
}

impl Scrubber {
    /// The one in `cache`, if it is still for these values.
    pub(super) fn cached<'a>(
        cache: &Mutex<Option<Arc<Self>>>,
        keys: impl Iterator<Item = (&'a Key, &'a Arc<Values>)>,
    ) -> Arc<Self> {
        let keys: Vec<_> =
            keys.map(|(key, values)| (key.placeholders[0].clone(), Arc::clone(values))).collect();
        let mut cache = cache.lock().unwrap_or_else(PoisonError::into_inner);
        cache.take_if(|own| {
            own.keys.iter().zip(&keys).any(|(old, new)| !Arc::ptr_eq(&old.1, &new.1))
        });
        Arc::clone(cache.get_or_insert_with(|| {
            let values = keys.iter().flat_map(|(_, values)| values.all()).map(|own| own.expose());
            // The name of a header is in lower case.
            let forms: Vec<_> =
                values.flat_map(|own| [own.to_vec(), own.to_ascii_lowercase()]).collect();
            Arc::new(Self { secrets: mask::Secrets::new(forms.iter().map(Vec::as_slice)), keys })
        }))
    }

    /// Where it can, it puts the placeholder back, so that a redirect with the key in it still works.
    pub(super) fn text(&self, text: &[u8]) -> Vec<u8> {
        let mut text = text.to_vec();
        for (placeholder, values) in &self.keys {
            for value in values.all().map(|own| own.expose()).filter(|own| own.len() >= SHORTEST) {
                for form in [value, percent_encode(value, ESCAPED).to_string().as_bytes()] {
                    text = replace(&text, form, placeholder.as_bytes());
                }
            }
        }
        self.secrets.overwrite(&text)
    }

    /// `inside` is the client's side of an upgrade, if there is to be one. `had_key` is whether the
    /// request was sent with one.
    pub(super) fn reply(
        self: Arc<Self>,
        mut response: Response<Incoming>,
        inside: OnUpgrade,
        had_key: bool,
    ) -> io::Result<Response<Body>> {
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            tokio::spawn(relay(inside, upgrade::on(&mut response), self.secrets.overwriter()));
        }
        let (mut head, body) = response.into_parts();
        head.version = Version::HTTP_11;
        if let Some(reason) = head.extensions.remove::<ReasonPhrase>() {
            ReasonPhrase::try_from(self.text(reason.as_bytes()))
                .map(|own| head.extensions.insert(own))
                .ok();
        }
        self.headers(&mut head.headers);
        // HTTP/1 allows it twice with one value, and HTTP/2 does not.
        if let Some(length) = head.headers.get(CONTENT_LENGTH).cloned() {
            head.headers.insert(CONTENT_LENGTH, length);
        }
        if body.is_end_stream() {
            return Ok(Response::from_parts(
                head,
                Empty::new().map_err(|never| match never {}).boxed(),
            ));
        }
        // A download that is stored compressed must keep its checksum.
        let is_gzip = had_key && take_encoding(&mut head.headers)?;
        let (mut sender, scrubbed) = Channel::new(1);
        // A set aborts its tasks when it is dropped, so a client that hangs up ends the host's request.
        let mut task = JoinSet::new();
        task.spawn(async move {
            if let Err(error) = self.pass_body(body, is_gzip, &mut sender).await {
                sender.abort(error);
            }
        });
        let scrubbed = scrubbed.map_frame(move |frame| {
            let _lives_with_the_body = &task;
            frame
        });
        Ok(Response::from_parts(head, scrubbed.boxed()))
    }

    fn headers(&self, headers: &mut HeaderMap) {
        let names =
            headers.keys().filter(|name| self.text(name.as_ref()) != name.as_str().as_bytes());
        for name in names.cloned().collect::<Vec<_>>() {
            headers.remove(name);
        }
        for value in headers.values_mut() {
            *value = HeaderValue::from_bytes(&self.text(value.as_bytes()))
                .unwrap_or(HeaderValue::from_static(""));
        }
    }

    async fn pass_body(
        &self,
        mut body: Incoming,
        is_gzip: bool,
        sender: &mut Sender<Bytes, io::Error>,
    ) -> io::Result<()> {
        let mut send = async |bytes: Vec<u8>| match bytes.is_empty() {
            true => Ok(()),
            false => sender.send_data(bytes.into()).await.map_err(io::Error::other),
        };
        let (mut masker, mut trailers) = (self.secrets.overwriter(), None);
        let mut gzip = is_gzip.then(|| MultiGzDecoder::new(Vec::new()));
        loop {
            let Some(next) = unless_paused(&masker, body.frame()).await else {
                send(masker.release()).await?;
                continue;
            };
            let Some(frame) = next.transpose().map_err(io::Error::other)? else { break };
            match (frame.into_data(), &mut gzip) {
                (Ok(bytes), None) => send(masker.write(&bytes)).await?,
                (Ok(bytes), Some(gzip)) => {
                    for step in bytes.chunks(GZIP_STEP) {
                        gzip.write_all(step).and_then(|()| gzip.flush())?;
                        send(masker.write(&mem::take(gzip.get_mut()))).await?;
                    }
                }
                (Err(frame), _) => trailers = frame.into_trailers().ok(),
            }
        }
        send(masker.finish()).await?;
        let Some(mut trailers) = trailers else { return Ok(()) };
        self.headers(&mut trailers);
        sender.send_trailers(trailers).await.map_err(io::Error::other)
    }
}

/// Whether the body is compressed although we asked for it plain. It is then passed on plain.
fn take_encoding(headers: &mut HeaderMap) -> io::Result<bool> {
    let named = [CONTENT_ENCODING, TRANSFER_ENCODING].map(|name| headers.get_all(name));
    let words = named.iter().flatten().flat_map(|own| own.as_bytes().split(|byte| *byte == b','));
    let mut words: Vec<_> = words.map(|own| own.trim_ascii().to_ascii_lowercase()).collect();
    // Some hosts put a charset there.
    words.retain(|own| {
        ["gzip", "x-gzip", "deflate", "br", "zstd", "compress", "dcb", "dcz"]
            .iter()
            .any(|kind| kind.as_bytes() == own)
    });
    match &words[..] {
        [] => Ok(false),
        [only] if only.ends_with(b"gzip") => {
            [CONTENT_ENCODING, CONTENT_LENGTH, TRANSFER_ENCODING]
                .iter()
                .for_each(|name| _ = headers.remove(name));
            Ok(true)
        }
        _ => Err(io::Error::other(
            "its reply is compressed in a way that the broker cannot search for keys",
        )),
    }
}

/// `None` if the stream pauses while `masker` holds a few bytes back.
async fn unless_paused<T>(masker: &Overwriter, next: impl Future<Output = T>) -> Option<T> {
    if masker.can_release() { timeout(PAUSE, next).await.ok() } else { Some(next.await) }
}

/// A WebSocket's frames from the host are plain bytes, so they can be overwritten as they pass.
async fn relay(inside: OnUpgrade, outside: OnUpgrade, mut masker: Overwriter) -> io::Result<()> {
    let (inside, outside) = tokio::try_join!(inside, outside).map_err(io::Error::other)?;
    let (mut from_client, mut to_client) = tokio::io::split(TokioIo::new(inside));
    let (mut from_host, mut to_host) = tokio::io::split(TokioIo::new(outside));
    let up = async {
        tokio::io::copy(&mut from_client, &mut to_host).await?;
        to_host.shutdown().await
    };
    let down = async {
        let mut chunk = vec![0; 16 << 10];
        loop {
            let bytes =
                match unless_paused(&masker, from_host.read(&mut chunk)).await.transpose()? {
                    None => masker.release(),
                    Some(0) => break,
                    Some(size) => masker.write(&chunk[..size]),
                };
            to_client.write_all(&bytes).await?;
            to_client.flush().await?;
        }
        to_client.write_all(&masker.finish()).await?;
        to_client.shutdown().await
    };
    tokio::try_join!(up, down).map(drop)
}
