//! A request's body, of which the start can be read before any of it is sent on.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use http_body_util::BodyExt;
use hyper::body::{Body, Bytes, Frame, Incoming};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::broker::exchange::IDLE_TIMEOUT;

pub(crate) struct Upload {
    /// What has been read. It is sent first, as it came.
    held: Option<Bytes>,
    rest: Incoming,
    /// How many more bytes all requests together may hold.
    room: Arc<Semaphore>,
    taken: Option<OwnedSemaphorePermit>,
}

/// Its room is free again when the last of it has been sent.
struct Held {
    bytes: Vec<u8>,
    _taken: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Upload {
    pub(crate) fn new(body: Incoming, room: &Arc<Semaphore>) -> Self {
        Self { held: None, rest: body, room: Arc::clone(room), taken: None }
    }

    /// It refuses, and does not wait: in HTTP/2 a body that waits would stall those that have room.
    pub(super) fn reserve(&self, size: usize) -> Result<OwnedSemaphorePermit, &'static str> {
        Arc::clone(&self.room)
            .try_acquire_many_owned(size.try_into().unwrap_or(u32::MAX))
            .map_err(|_| "too many large bodies are being read at once; send it again")
    }

    /// Reads on, and adds to `seen`, which may hold `limit` bytes. Returns false at the end.
    pub(super) async fn read(
        &mut self,
        seen: &mut Vec<u8>,
        limit: usize,
    ) -> Result<bool, &'static str> {
        let next = timeout(IDLE_TIMEOUT, self.rest.frame())
            .await
            .ok()
            .and_then(|own| own.transpose().ok());
        let Some(frame) = next.ok_or("its body did not arrive")? else { return Ok(false) };
        let bytes = frame.data_ref().ok_or("it has trailers")?;
        let more = self.reserve(bytes.len())?;
        match &mut self.taken {
            Some(taken) => taken.merge(more),
            None => self.taken = Some(more),
        }
        seen.extend_from_slice(bytes);
        if seen.len() > limit {
            return Err("its body must be read before it is sent on, and is too large for that");
        }
        Ok(true)
    }

    /// Gives back all that was read.
    pub(super) fn put_back(&mut self, seen: Vec<u8>) {
        let held = Held { bytes: seen, _taken: self.taken.take() };
        self.held = (!held.bytes.is_empty()).then(|| Bytes::from_owner(held));
    }

    /// Reads all the rest, and keeps none.
    pub(crate) async fn discard(mut self) {
        (self.held, self.taken) = (None, None);
        while let Ok(Some(Ok(_))) = timeout(IDLE_TIMEOUT, self.rest.frame()).await {}
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        match self.held.take() {
            Some(bytes) => Poll::Ready(Some(Ok(Frame::data(bytes)))),
            None => Pin::new(&mut self.rest).poll_frame(context),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.held.is_none() && self.rest.is_end_stream()
    }
}
